"""Run `headway pickem week` against a loopback server that gives recordings of ESPN's answers.

Arguments after the folder go to the command. What has no recording is not found.
"""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RECORDINGS = {"scoreboard": "scoreboard_2025_w01_scheduled.json", "news": "news.json"}


def main(folder: str, *flags: str) -> int:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = RECORDINGS.get(self.path.partition("?")[0].rpartition("/")[2])
            self.send_response(200 if name else 404)
            self.end_headers()
            self.wfile.write(Path(folder, name).read_bytes() if name else b"")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        places = ["--espn-url", url, "--nflverse-url", url]
        return subprocess.call([sys.executable, "-m", "headway", "pickem", "week", *places, *flags])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
