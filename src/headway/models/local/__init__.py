"""Models that run in this process, on llama.cpp."""
