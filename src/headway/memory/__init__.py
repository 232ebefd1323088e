"""Texts that can be found again by their words and their meaning."""
