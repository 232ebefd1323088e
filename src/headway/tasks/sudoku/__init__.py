"""Sudoku, with its solver and its review."""
