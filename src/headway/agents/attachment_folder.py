"""An agent's attachments as files, for a program or a person."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from headway.core.attachments import Attachment, file_name


def save_attachments(folder: Path, turn: int, attachments: Sequence[Attachment]) -> list[Path]:
    """Their names sort in the order in which they came."""
    folder.mkdir(exist_ok=True)
    paths = []
    for number, attachment in enumerate(attachments, 1):
        paths.append(folder / f"{turn:04}-{number:03}-{file_name(attachment)}")
        paths[-1].write_bytes(attachment.data)
    return paths
