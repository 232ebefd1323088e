"""Room for many connections at once."""

import sys
from contextlib import suppress

_FILES_AN_EPISODE, _OTHER_FILES = 4, 256


def make_room_for(episodes: int) -> None:
    """Most shells allow a process 1,024 open files, and let it ask for more."""
    if sys.platform == "win32":
        return
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = episodes * _FILES_AN_EPISODE + _OTHER_FILES
    if 0 <= allowed < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if most < 0 else min(wanted, most), most))
