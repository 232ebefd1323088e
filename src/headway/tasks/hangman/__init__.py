"""Hangman, with its solver and its review."""
