"""A week's entry for the viewer, in the words and figures that the terminal has for it."""

from __future__ import annotations

from typing import Any

from headway.apps.pickem import outputs
from headway.apps.pickem.picks import kind_of, read_sheet
from headway.apps.pickem.pools import wording
from headway.core.text import percent
from headway.store.runs import RunRow, Store


def entry_view(store: Store, row: RunRow) -> dict[str, Any] | None:
    """Give None where there are only forecasts: in a backtest, or until every game of a week has one."""
    if kind_of(row.config) != "week":
        return None
    sheet = read_sheet(store, row)
    if not (sheet.entry or sheet.is_whole):
        return None
    return {
        "title": outputs.title(sheet),
        "has_points": outputs.has_points(sheet),
        "choices": [
            {
                "game_id": choice.game_id,
                "taken": wording.taken(choice),
                "chance": percent(choice.chance),
                "points": choice.points,
                "reasons": outputs.reasons(choice, pick),
            }
            for choice, pick in outputs.chosen(sheet)
        ],
        "option_headings": wording.OPTION_HEADINGS,
        "options": [wording.option_cells(option) for option in sheet.as_entry().options],
        "remarks": outputs.remarks(sheet),
    }
