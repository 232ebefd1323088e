"""Pick the winners of NFL games, and keep an honest record."""
