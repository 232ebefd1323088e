"""Find the answer in a reply, and mark it."""
