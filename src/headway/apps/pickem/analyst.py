"""The typed call that reads one article."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from headway.apps.pickem.data.entities import Article
from headway.apps.pickem.data.teams import TEAMS
from headway.core.context import Context, model_name
from headway.core.errors import ContextOverflow
from headway.core.text import to_json
from headway.files.atomic import write_atomically
from headway.files.places import cache_folder
from headway.files.prompts import Prompts
from headway.models.typed import NoValidValue, TypedCall

PROMPTS = Prompts(__file__)
NICKNAMES = {team.name.rpartition(" ")[2]: code for code, team in TEAMS.items()}
Nickname: Any = Literal[(*NICKNAMES, "none")]


class Finding(BaseModel):
    kind: Literal["nfl", "college", "fantasy", "other"]
    team: Nickname
    other_team: Nickname = "none"
    summary: Annotated[str, Field(json_schema_extra={"maxLength": 240})]

    @property
    def teams(self) -> set[str]:
        return {NICKNAMES[name] for name in (self.team, self.other_team) if name in NICKNAMES}


async def analyse(article: Article, context: Context) -> Finding | None:
    """None if the model can make nothing of it. A finding is kept for all later runs with that model."""
    prompt = PROMPTS.text("analyst").replace(
        "{article}", to_json({"headline": article.headline, "text": article.text})
    )
    found = await context.record_async("article", partial(_cached_or_asked, prompt, context), article.id)
    return None if found is None else Finding.model_validate(found)


async def _cached_or_asked(prompt: str, context: Context, _id: str) -> dict[str, Any] | None:
    key = blake2b(f"{model_name(context)}\n{prompt}".encode(), digest_size=16).hexdigest()
    file = cache_folder("articles") / f"{key}.json"
    with suppress(OSError, ValidationError):
        return Finding.model_validate_json(file.read_bytes()).model_dump()
    try:
        finding = (await _call().ask(context, prompt)).conclusion
    except (NoValidValue, ContextOverflow):
        return None
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, finding.model_dump_json())
    return finding.model_dump()


@cache
def _call() -> TypedCall[Finding]:
    return TypedCall(Finding, analysis_characters=200)
