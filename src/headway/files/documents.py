"""The words in a plain file or an Office document, for a model that takes only text."""

from __future__ import annotations

import html
import re
import zipfile
from pathlib import Path

from headway.files.text import MEGABYTE, decode

_LARGEST = 16 * MEGABYTE
_PARTS = re.compile(r"word/document\.xml|ppt/slides/slide\d+\.xml|xl/worksheets/sheet\d+\.xml")
_CELL = re.compile(r'<c r="([A-Z]+\d+)"([^>/]*)>(.*?)</c>', re.DOTALL)


def text_of(path: Path) -> str | None:
    """None for a picture, a sound, a PDF, an archive, or anything very large."""
    if path.stat().st_size > _LARGEST or path.suffix.lower() == ".pdf":
        return None
    if path.suffix.lower() not in (".docx", ".pptx", ".xlsx"):
        return decode(path.read_bytes())
    try:
        with zipfile.ZipFile(path) as archive:
            if (
                sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
                > _LARGEST
            ):
                return None
            xml = {name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".xml")}
        shared = list(map(_words, xml.get("xl/sharedStrings.xml", "").split("</si>")))
        names = sorted(filter(_PARTS.fullmatch, xml), key=lambda name: (len(name), name))
        return "\n\n".join(
            _sheet(xml[name], shared) if "xl/" in name else _words(xml[name]) for name in names
        )
    except (zipfile.BadZipFile, ValueError, LookupError):
        return None


def _sheet(xml: str, shared: list[str]) -> str:
    def value(kind: str, body: str) -> str:
        written = _words(re.sub(r"<f[ >].*?</f>", "", body))
        return shared[int(written)] if 't="s"' in kind else written

    rows = (
        [f"{at}: {value(kind, body)}" for at, kind, body in _CELL.findall(row)] for row in xml.split("</row>")
    )
    return "\n".join(" | ".join(row) for row in rows if row)


def _words(xml: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"</[wa]:p>", "\n", xml))).strip()
