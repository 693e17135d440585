"""Readers of game files."""

from collections.abc import Callable
from pathlib import Path

from counterplay.core.errors import GameError, GameTooLarge
from counterplay.core.rules import Rules
from counterplay.games.files.efg import read_efg
from counterplay.games.files.nfg import read_nfg
from counterplay.games.files.npy import read_npy
from counterplay.games.files.sheet import read_sheet

_READERS: dict[str, Callable[[Path], Rules]] = {
    ".efg": read_efg,
    ".nfg": read_nfg,
    ".csv": read_sheet,
    ".tsv": read_sheet,
    ".npy": read_npy,
}
SUFFIXES = tuple(_READERS)


def read_game(path: Path) -> Rules:
    """The game in a file, by its suffix. Any fault is a GameError that starts with the file's name."""
    try:
        if path.suffix.lower() not in _READERS:
            raise GameError(f"A game file's name ends in one of {', '.join(SUFFIXES)}.")
        if not path.is_file():
            raise GameError("This is not an ordinary file." if path.exists() else "There is no such file.")
        return _READERS[path.suffix.lower()](path)
    except GameError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise GameError(f"{path}: The file cannot be read: {error.strerror or error}.") from None
    except MemoryError:
        raise GameTooLarge(f"{path}: The game does not fit in memory.") from None
