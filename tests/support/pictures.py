"""Small pictures and PDFs, and a task that shows them."""

import io
from pathlib import Path
from random import Random

from PIL import Image

import headway
from support.calling import write_lines


def picture(seed=0, kind="PNG", size=24):
    """Noise, which no compression hides from a search."""
    file = io.BytesIO()
    Image.frombytes("RGB", (size, size), Random(seed).randbytes(3 * size * size)).save(file, kind)
    return file.getvalue()


def pdf(pages=1):
    return b"%PDF-1.4\n1 0 obj <</Type /Pages>> endobj\n" + b"2 0 obj <</Type /Page>> endobj\n" * pages


def write_cases():
    """Two cases that differ only in their attachments."""
    Path("data/in").mkdir(parents=True)
    Path("data/a.png").write_bytes(picture(1))
    Path("data/in/b.pdf").write_bytes(pdf())
    rows = [
        {"question": "What?", "answer": "7", "attachments": one} for one in ("a.png; in/b.pdf", ["a.png"])
    ]
    write_lines("data/cases.jsonl", rows)
    return {"data": "data/cases.jsonl"}


def photo(seed: int = 2):
    """Take a photo."""
    return ["Taken.", headway.Attachment(picture(seed), "photo.png")]


class Slides:
    """Each step shows a new picture under the same words."""

    def __init__(self, first: int = 0, size: int = 24):
        self.shown, self.size = first, size

    def reset(self, seed):
        return self.step("")

    def step(self, action):
        self.shown += 1
        slide = headway.Attachment(picture(self.shown, size=self.size))
        return headway.Feedback("Look.", solved=action == "done", attachments=[slide])
