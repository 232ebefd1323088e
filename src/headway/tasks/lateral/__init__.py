"""Lateral-thinking puzzles, judged by a host model."""
