"""Hearing and speaking. Its libraries come with the extra `voice`."""
