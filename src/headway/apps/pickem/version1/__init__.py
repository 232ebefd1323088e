"""The predictor `llm` of runs under rules version 1, whose prompts must stay as they were recorded."""
