"""Print a script's messages. A model's text cannot send commands to the terminal."""

from __future__ import annotations

from headway.compat.agentquest import first_version


def cpprint(text: object, colour: str | None = None, *, color: str | None = None) -> None:
    first_version.cpprint(text, colour or color)


def log_message(*parts: object, color: str | None = None, **details: object) -> None:
    """On one line, with any keywords after the rest."""
    words = [*map(str, parts), *(f"{name}={value}" for name, value in details.items())]
    cpprint(" ".join(words), color)
