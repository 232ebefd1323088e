"""The types, the episode loop, the journal, the guard and the measures. No I/O."""
