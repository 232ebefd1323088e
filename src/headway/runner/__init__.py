"""Run many episodes."""
