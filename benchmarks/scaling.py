"""Ten times the episodes, and 2,000 episodes at once against a server that takes a second."""

import argparse
import resource
import sys
import time

from measuring import Workload, held_to, stub_server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps = parser.parse_args().steps
    with stub_server() as origin:
        small, large = (Workload(origin, count, steps).of_headway(sys.executable) for count in (2000, 20_000))
    print(f"2,000 episodes: {small}\n20,000 episodes: {large}", flush=True)
    own, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    # The server needs a file for each connection. Headway must see to its own.
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with stub_server(latency=1) as origin:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(own, 1024), most))
        began = time.monotonic()
        cost = Workload(origin, 2000, steps, concurrency=2000).of_headway(sys.executable)
        print(f"2,000 at once all finished in {time.monotonic() - began:.0f} s: {cost}")
    return held_to(
        [
            ("CPU", large.cpu_seconds / small.cpu_seconds, 11),
            ("memory", large.peak_megabytes / small.peak_megabytes, 1.2),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
