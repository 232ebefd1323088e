"""A quick look at a text, before a search with `re` that would be slow and nearly always in vain."""

from collections.abc import Callable
from functools import cache


@cache
def quick_search(*patterns: str) -> Callable[[str], bool]:
    """Return a test of whether a text holds any of the patterns, which cannot look ahead or behind.

    pydantic's regular expressions search for many words at once, a hundred times as fast as `re`.
    """
    from pydantic_core import SchemaValidator, core_schema

    return SchemaValidator(core_schema.str_schema(pattern="|".join(patterns))).isinstance_python
