"""Pools: their rules, the entry that has the best chance in one, and its score."""
