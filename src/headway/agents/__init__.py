"""Ways to decide."""
