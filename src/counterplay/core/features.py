"""Turning what a player knows into numbers that a small dense network learns from."""

import hashlib
import math
import re
import zlib
from functools import cached_property, lru_cache

import numpy as np

from counterplay.core.arrays import Features, Ints, States

#: The size of a feature that tells views apart but should seldom matter, so that a network starts out
#: treating them alike.
FAINT = 0.25

_TOKEN_CELLS, _IDENTITY_BITS = 224, 32
HASHED_FEATURES = _TOKEN_CELLS + _IDENTITY_BITS
_TOKEN = re.compile(r"""\d+|[^\W\d]+|[^\s,'"()\[\]]""")

_FEW_VALUES = 5  # These may be mere labels, so they are always one-hot.
_ONE_HOT_CELLS, _DIGIT_CELLS = 160, 512  # The most that one kind of number may take of an observation.


class Code:
    """Distinct features for the numbers 1 to `count`, and zeros for 0, which stands for "none yet".

    An observation holds `uses` such numbers. They are one-hot where that stays compact, else two one-hot
    digits, else a single flag. Larger counts also give the number's size, so that neighbours look alike.
    """

    def __init__(self, count: int, uses: int = 1) -> None:
        self._count, self._uses = count, uses

    @cached_property
    def _rows(self) -> Features:
        """[count + 1, features] Put off, since a tree never needs them."""
        count, uses = self._count, self._uses
        values, base = np.arange(count), math.isqrt(count) + 1
        if count <= _FEW_VALUES or count * uses <= _ONE_HOT_CELLS:
            parts = [np.eye(count)]
        elif 2 * base * uses <= _DIGIT_CELLS:
            parts = [np.eye(base)[digit] for digit in np.divmod(values, base)]
        else:
            parts = [np.ones((count, 1))]
        if count > _FEW_VALUES:
            parts.append(values[:, None] / (count - 1))
        return np.pad(np.hstack(parts), ((1, 0), (0, 0))).astype(np.float32)

    def __call__(self, numbers: Ints) -> Features:
        """[batch, features] from [batch] or [batch, uses]."""
        return self._rows.take(numbers, axis=0).reshape(len(numbers), -1)


def joined(*parts: States) -> Features:
    """[batch, features] Parts of shape [batch] or [batch, width], side by side."""
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float32)


@lru_cache(maxsize=2**13)
def hashed(name: str, identity: str) -> Features:
    """[HASHED_FEATURES] Features of an information set, alike in every process.

    Names that share a word at the same position share a feature. The last cells come from the whole of
    `name` and `identity`, and tell apart the sets whose words collide.
    """
    tokens = _TOKEN.findall(name)
    codes = np.array([zlib.crc32(_bytes(f"{at} {token}")) for at, token in enumerate(tokens)], np.uint64)
    codes = codes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)  # A CRC alone collides in patterns.
    cells, signs = np.divmod(codes.astype(np.int64) % (2 * _TOKEN_CELLS), 2)
    # With random signs, this keeps a cell near 1 in size however long the name is.
    words = np.bincount(cells, 2.0 * signs - 1, _TOKEN_CELLS) / math.sqrt(max(1, len(tokens) / _TOKEN_CELLS))
    digest = hashlib.blake2b(_bytes(f"{name}\0{identity}"), digest_size=_IDENTITY_BITS // 8).digest()
    row = np.concatenate((words, FAINT * np.unpackbits(np.frombuffer(digest, np.uint8))), dtype=np.float32)
    row.flags.writeable = False
    return row


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
