"""Nothing that a release offered to programs has gone.

After a release, add what is new in it: HEADWAY_TEST_RELEASE=1 pytest tests/kept/test_released.py
"""

import os
import shutil
from pathlib import Path

from support.surface import offered

RELEASED = Path(__file__).with_name("released.txt")


def test_every_released_name_parameter_flag_route_and_json_key_is_still_there(monkeypatch, tmp_path):
    shutil.unpack_archive(RELEASED.with_name("5244c5d.zip"))
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(RELEASED.parents[1]), prepend=os.pathsep)
    released, now = set(RELEASED.read_text().splitlines()), offered()
    assert sorted(released - now) == []
    if os.environ.get("HEADWAY_TEST_RELEASE"):
        RELEASED.write_text("".join(f"{line}\n" for line in sorted(now)))
