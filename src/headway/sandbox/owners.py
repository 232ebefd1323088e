"""Name what a sandbox leaves on the host after its process, so that a later run can tell a leftover."""

from headway.files.owners import has_ended, new_tag

PREFIX = "headway-sandbox-"


def new_name() -> str:
    return PREFIX + new_tag()


def is_left_over(name: str) -> bool:
    """Whether a process of this machine made it, and has ended."""
    return name.startswith(PREFIX) and has_ended(name.removeprefix(PREFIX))
