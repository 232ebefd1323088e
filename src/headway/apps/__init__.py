"""Products that are built on the loop. They do not import each other."""
