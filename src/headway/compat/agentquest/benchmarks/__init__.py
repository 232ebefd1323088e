"""A module for each benchmark, as in `agentquest.benchmarks`."""
