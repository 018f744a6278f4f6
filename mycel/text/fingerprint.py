"""A fingerprint on which near-duplicate pages differ by a few bits."""

import numpy as np
from xxhash import xxh3_64_intdigest


def simhash(text: str) -> int:
    """Each bit is the majority vote of the hashes of the text's distinct words."""
    words = set(text.lower().encode().split())
    hashes = np.fromiter(map(xxh3_64_intdigest, words), "<u8", len(words))
    votes = np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64).sum(axis=0, dtype=np.uint32)
    return int.from_bytes(np.packbits(votes * 2 > len(words)).tobytes(), "little")
