"""The game 2048, with its solver."""
