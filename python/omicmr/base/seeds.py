"""Random streams that depend on the seed and a trait's name only."""

import hashlib

DEFAULT_SEED = 1


def named_seed(seed: int, *names: str) -> int:
    """A 64-bit seed for NumPy or the core, unaffected by which other traits are in the run."""
    digest = hashlib.blake2b("\0".join([str(seed), *names]).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")
