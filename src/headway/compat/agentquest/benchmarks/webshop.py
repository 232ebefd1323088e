"""WebShop, which Headway does not have. Its names can be imported, so a script fails only if it uses one."""

from __future__ import annotations

from typing import NoReturn

from headway.core.errors import UsageError

__all__ = ["WebshopAction", "WebshopDriver", "WebshopUtils"]


def _refuse(*_: object, **__: object) -> NoReturn:
    raise UsageError(
        "Headway has no WebShop. It has alfworld, cipher, gaia, gsm8k, hangman, mastermind, mmlu, sudoku, "
        "twothousandfortyeight and wordle. To record a shop of your own, subclass Driver."
    )


class WebshopAction:
    __init__ = _refuse


class WebshopDriver:
    __init__ = _refuse


class WebshopUtils:
    load_data = parse_agent_output = staticmethod(_refuse)
