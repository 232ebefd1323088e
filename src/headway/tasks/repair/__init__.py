"""Small projects with failing tests."""
