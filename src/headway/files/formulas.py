"""Find the formulas of an Excel workbook that have no value. Calamine reads them as empty cells."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_WORKBOOK = "xl/workbook.xml"
_RELATIONS = "xl/_rels/workbook.xml.rels"
_FORMULA_OR_ERROR = re.compile(rb"""<(?:\w+:)?f[\s>/]|\bt=["']e["']""")


def is_xlsx(archive: zipfile.ZipFile) -> bool:
    return {_WORKBOOK, _RELATIONS} <= set(archive.namelist())


def uncomputed_cells(archive: zipfile.ZipFile) -> Iterator[tuple[str, str, str]]:
    """The sheet's name, the cell's address and a message, for each such cell."""
    book = ElementTree.fromstring(archive.read(_WORKBOOK))
    parts = {
        link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(archive.read(_RELATIONS))
    }
    # A library that cannot calculate may store 0 for every formula, and ask Excel to do it.
    is_stale = any(own.get("fullCalcOnLoad") in ("1", "true") for own in book.iterfind("{*}calcPr"))
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
        content = archive.read(posixpath.normpath(posixpath.join("/xl", parts[link]))[1:])
        if not _FORMULA_OR_ERROR.search(content):
            continue
        for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@r]"):
            if fault := _fault_of(cell, is_stale):
                yield sheet.attrib["name"], cell.attrib["r"], f"The cell {cell.get('r')} {fault}"


def _fault_of(cell: ElementTree.Element, is_stale: bool) -> str | None:
    value = cell.findtext("{*}v")
    if cell.get("t") == "e":
        return f"holds the error {value!s:.20}. Correct its formula, or type its value."
    is_text = (cell.get("t") == "str" and value is not None) or cell.find("{*}is") is not None
    if cell.find("{*}f") is None or is_text or (value and not (is_stale and value == "0")):
        return None
    return (
        "has a formula that was never calculated. Open and save the file in a spreadsheet, or type the value."
    )
