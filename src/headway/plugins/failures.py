"""Describe an exception from a user's code in one line that still says where to look."""

import sysconfig
import traceback
from pathlib import Path

from headway.core.errors import HeadwayError, first_cause
from headway.core.text import clean, excerpt

_LONGEST = 600


def describe(error: BaseException) -> str:
    error = first_cause(error)
    if isinstance(error, HeadwayError):
        return clean(str(error))
    line = excerpt(f"{type(error).__name__}: {error}" if str(error) else type(error).__name__, _LONGEST)
    if isinstance(error, SyntaxError | ModuleNotFoundError):
        return line
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename[0] != "<"]
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parents[1]))
    frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    return f"{line} (at {Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else line
