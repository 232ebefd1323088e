"""Providers and local models."""
