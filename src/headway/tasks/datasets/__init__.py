"""Published sets of questions, scored as `qa` scores."""
