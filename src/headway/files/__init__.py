"""Read the files that users bring, as they really save them."""
