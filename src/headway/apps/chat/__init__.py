"""A companion that talks, listens and remembers."""
