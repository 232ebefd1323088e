"""Questions with known answers, from a file."""
