"""The databases that a memory can live in."""
