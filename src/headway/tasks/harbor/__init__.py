"""Tasks in the layout of Harbor and Terminal-Bench."""
