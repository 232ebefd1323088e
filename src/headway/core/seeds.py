"""Seeds that are the same on every machine and in every process."""

from hashlib import blake2b


def derive_seed(seed: int, name: int | str) -> int:
    """A seed for one episode of a run or one branch of an episode. Small enough for numpy's `seed`."""
    return int.from_bytes(blake2b(f"{seed}/{name}".encode(), digest_size=4).digest())
