"""Mastermind with digits."""
