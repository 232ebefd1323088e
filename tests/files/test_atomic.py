import errno
import os
import subprocess
import sys
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from headway.apps.chat.voice.devices import FileSpeaker
from headway.core.errors import HeadwayError, UsageError
from headway.files.atomic import check_writable, replacing, write_atomically, write_folder
from support import against_5918
from support.calling import call

OUT = Path("out.jsonl")


@pytest.fixture
def exported():
    against_5918(agent="random")
    return call("export").out


def test_an_old_file_keeps_its_mode_and_a_new_one_follows_the_umask():
    write_atomically(OUT, "old")
    assert OUT.stat().st_mode & 0o777 == 0o644
    OUT.chmod(0o660)
    write_atomically(OUT, "new")
    assert OUT.stat().st_mode & 0o777 == 0o660


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away")
def test_an_old_file_keeps_its_owner():
    OUT.touch()
    os.chown(OUT, 1234, 5678)
    write_atomically(OUT, "new")
    assert (OUT.stat().st_uid, OUT.stat().st_gid) == (1234, 5678)


def test_a_read_only_file_is_refused(monkeypatch):
    OUT.write_text("old")
    monkeypatch.setattr(os, "access", lambda path, _: Path(path) != OUT)  # Root may write to any file.
    with pytest.raises(HeadwayError, match=r"Cannot write out\.jsonl: Permission denied"):
        write_atomically(OUT, "new")
    assert OUT.read_text() == "old"


@pytest.mark.parametrize("has_target", [True, False])
def test_a_link_stays_a_link(exported, has_target):
    Path("elsewhere").mkdir()
    if has_target:
        Path("elsewhere/real").write_text("old")
    OUT.symlink_to("elsewhere/real")
    call("export", "-o", OUT)
    assert OUT.is_symlink()
    assert Path("elsewhere/real").read_text() == exported


def test_a_named_pipe_gets_the_whole_export(exported):
    os.mkfifo(OUT)
    with ThreadPoolExecutor() as threads:
        received = threads.submit(OUT.read_text)
        call("export", "-o", OUT)
    assert received.result() == exported
    assert OUT.is_fifo()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_added_to(exported, name):
    OUT.write_text("earlier\n")
    with OUT.open("a") as log:
        subprocess.run([sys.executable, "-m", "headway", "export", "-o", name], stdout=log, check=True)
    assert OUT.read_text() == f"earlier\n{exported}"


def test_a_mounted_file_is_filled_once_the_new_one_is_whole(monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", busy)
    OUT.write_text("old")
    with replacing(OUT) as file:
        file.write(b"new")
        assert OUT.read_text() == "old"
    assert OUT.read_text() == "new"
    assert os.listdir() == [OUT.name]


def test_threads_and_the_longest_name_do_no_harm():
    path, texts = Path("é" * 127), [letter * 100_000 for letter in "abcdefgh"]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write_atomically, [path] * 8, texts))
    assert path.read_text() in texts
    assert os.listdir() == [path.name]


def test_spoken_replies_replace_the_old_file_only_at_the_end():
    OUT.write_text("old")
    FileSpeaker(OUT).close()
    speaker = FileSpeaker(OUT)
    speaker.play(np.zeros(1600, np.float32), 16_000, threading.Event())
    assert OUT.read_text() == "old"
    speaker.close()
    with wave.open(str(OUT)) as sound:
        assert sound.getnframes() >= 1600


def test_an_old_folder_keeps_its_other_files():
    write_folder(Path("new/out"), [("a", b"1"), ("b", b"1")])
    write_folder(Path("new/out"), [("b", b"2")])
    assert {path.name: path.read_text() for path in Path("new/out").iterdir()} == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing/out", "No such file"), (".", "Is a dir"), ("file/out", "Not a dir"), ("loop", "Too many")],
)
def test_a_name_that_cannot_be_written_is_refused_beforehand(name, cause):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(UsageError, match=cause):
        check_writable(Path(name))
