"""Wordle, with its solver and its review."""
