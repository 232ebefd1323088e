"""The share of each LoCoMo question's evidence that is among ten turns found by the chat's own recall."""

import argparse
import asyncio
import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import mean

from headway.apps.chat.history import History
from headway.apps.chat.home import Home
from headway.apps.chat.service import open_recall
from headway.apps.chat.settings import Settings

RETURNED = 10


def store(conversation: dict, history: History) -> tuple[dict[int, str], float]:
    """Each session becomes a chat. It gives each turn's LoCoMo id, and the time of the last."""
    ids, moment = {}, 0.0
    sessions = sorted(int(found[1]) for key in conversation if (found := re.fullmatch(r"session_(\d+)", key)))
    with history.writing() as db:
        for number in sessions:
            written = conversation[f"session_{number}_date_time"]
            moment = datetime.strptime(written, "%I:%M %p on %d %B, %Y").timestamp()
            for turn in conversation[f"session_{number}"]:
                picture = f" [shares {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                row = number, moment, turn["speaker"], turn["text"] + picture
                ids[db.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, 0)", row).lastrowid] = turn[
                    "dia_id"
                ]
    return ids, moment


async def shares(sample: dict, user: str, settings: Settings) -> list[tuple[int, float]]:
    history = History(Home(user))
    ids, now = store(sample["conversation"], history)
    results = []
    async with open_recall(history, settings, sys.exit) as recall:
        for question in sample["qa"]:
            # An id that names no turn stays, and counts as missed.
            evidence = {one for text in question["evidence"] for one in re.split(r"[;,\s]+", text) if one}
            if question["category"] in (1, 2, 3, 4) and evidence:
                found = {ids[one.turn.id] for one in await recall.search(question["question"], now, RETURNED)}
                results.append((question["category"], len(evidence & found) / len(evidence)))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--embedder", default="minilm", help="or none")
    parser.add_argument("--no-rerank", action="store_true")
    args = parser.parse_args()
    settings = Settings(embedder=args.embedder, rerank=not args.no_rerank)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HEADWAY_HOME"] = folder
        samples = json.loads(args.file.read_text(encoding="utf-8-sig"))
        each = [asyncio.run(shares(sample, str(number), settings)) for number, sample in enumerate(samples)]
    by_category = defaultdict(list)
    for category, share in sorted(one for results in each for one in results):
        by_category[category].append(share)
    everything = [share for results in each for _, share in results]
    summary = {
        "recall_at_10": round(mean(everything), 4),
        "questions": len(everything),
        "by_category": {category: round(mean(own), 4) for category, own in by_category.items()},
        "by_conversation": [[round(mean(share for _, share in own), 4), len(own)] for own in each if own],
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
