"""Play week 1 of 2022 in each kind of pool: Thursday's picks, a rerun on Sunday, and Tuesday's score.

ESPN's scoreboard of that Sunday afternoon is served on loopback, and the clock is set back. For Thursday, its
games are served as not yet begun. The lines, the past and the final scores are nflverse's.
"""

import argparse
import json
import os
import tempfile
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

from headway.apps.pickem.pools.rules import KINDS
from headway.cli.main import main as headway

THURSDAY, SUNDAY, TUESDAY = "2022-09-08T16:00Z", "2022-09-11T21:30Z", "2022-09-13T16:00Z"


class Scoreboard(BaseHTTPRequestHandler):
    body = b""

    def do_GET(self) -> None:
        self.send_response(200 if "scoreboard" in self.path else 404)
        self.end_headers()
        self.wfile.write(self.body)

    def log_message(self, *_: object) -> None:
        pass


def before_kickoff(recording: bytes) -> bytes:
    scoreboard = json.loads(recording)
    for event in scoreboard["events"]:
        event["status"]["type"] |= {"state": "pre", "completed": False}
    return json.dumps(scoreboard).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scoreboard", type=Path, help="ESPN's, from the afternoon of 11 September 2022")
    parser.add_argument("games", help="nflverse's games.csv")
    parser.add_argument("--pool", action="append", choices=KINDS)
    args, more = parser.parse_known_args()
    recording = args.scoreboard.read_bytes()
    with ThreadingHTTPServer(("127.0.0.1", 0), Scoreboard) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for kind in args.pool or KINDS:
            week = ["week", "--pool", kind, *more]
            days = (
                (THURSDAY, before_kickoff(recording), week),
                (SUNDAY, recording, week),
                (TUESDAY, b"", ["score"]),
            )
            with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, HEADWAY_CACHE=folder):
                places = ["--espn-url", url, "--games", args.games, "--db", f"{folder}/runs.db", "--refresh"]
                for day, Scoreboard.body, words in days:
                    print(f"\n===== {kind}, {day}", flush=True)
                    with patch("time.time", datetime.fromisoformat(day).timestamp):
                        if status := headway(["pickem", *words, *places]):
                            raise SystemExit(status)


if __name__ == "__main__":
    main()
