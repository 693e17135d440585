"""A file's text, and how pieces of it are quoted in messages."""

from pathlib import Path

from counterplay.core.errors import GameError, GameTooLarge

MAX_TEXT_BYTES = 256 * 2**20  # Parsing takes up to about 40 times the size in memory.


def read_text(path: Path) -> str:
    """The text, without a byte-order mark, and with every line break as a line feed."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise GameTooLarge(f"The file has {size:,} bytes, and the limit for text is {MAX_TEXT_BYTES:,}.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GameError(
            f"line {line}: The byte 0x{error.object[error.start]:02x} is not UTF-8 text. "
            "Save the file with the encoding UTF-8."
        ) from None


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")
