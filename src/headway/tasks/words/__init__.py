"""The English words of the word games."""
