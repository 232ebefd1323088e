"""Things to solve, each with its reference solver."""
