"""Try a kind of sandbox, with no download."""

from headway.core.errors import HeadwayError
from headway.sandbox import containers
from headway.sandbox.base import Spec
from headway.sandbox.episode import EpisodeSandbox, why_it_failed
from headway.sandbox.kinds import CONTAINERS, check_installed


async def problem_of(kind: str) -> str | None:
    sandbox, image = EpisodeSandbox(kind, Spec()), containers.DEFAULT_IMAGE
    try:
        check_installed(kind)
        if kind in CONTAINERS:
            await containers.leftovers(kind)
            if not await containers.has_image(kind, image):
                return f"It answers, but has no image to try: {kind} pull {image}"
        result = await sandbox.run_async("python3 -c pass", timeout=60)
    except HeadwayError as error:
        return str(error)
    finally:
        await sandbox.close()
    return None if result.ok else f"It starts, but cannot run Python: {why_it_failed(result)}"
