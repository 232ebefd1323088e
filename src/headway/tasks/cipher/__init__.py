"""Classical ciphers to break, with their solver."""
