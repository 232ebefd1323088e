"""Headway's version, where any module can import it."""

VERSION = "0.1.0"
