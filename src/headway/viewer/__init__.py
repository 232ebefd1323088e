"""Serve runs as pages. Its routes are private."""
