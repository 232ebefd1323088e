"""Other people's environments. Each runs in a process of its own."""
