"""Reading NumPy's .npy format. The header is checked before any data is read, and nothing is unpickled."""

import math
from pathlib import Path

from numpy.lib import format as npy

from counterplay.core.errors import GameError
from counterplay.games.table import PayoffTable, require_table_shape, table_game


def read_npy(path: Path) -> PayoffTable:
    with path.open("rb") as file:
        try:
            major, _ = npy.read_magic(file)
            shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)
        except Exception:  # The header is a Python literal, and its parser raises errors of many types.
            raise GameError("The file does not start with the header that numpy.save writes.") from None
        if dtype.hasobject:
            raise GameError(
                "The array holds pickled Python objects, which are never loaded. Save it as floats."
            )
        if dtype.kind not in "biuf":
            raise GameError(f"Payoffs must be real numbers, but the array's type is {dtype}.")
        if any(abs(length) >= 2**63 for length in shape):
            raise GameError("The header declares an axis longer than any array's.")
        require_table_shape(shape)
        wanted, found = math.prod(shape) * dtype.itemsize, path.stat().st_size - file.tell()
        if found != wanted:
            cause = (
                "The file is cut short." if found < wanted else "Save one array, such as numpy.stack((A, B))."
            )
            raise GameError(f"An array of shape {shape} takes {wanted:,} bytes, not {found:,}. {cause}")
        file.seek(0)
        try:
            array = npy.read_array(file, allow_pickle=False)
        except (ValueError, TypeError) as error:
            raise GameError(f"NumPy cannot read the array: {error}") from None
    return table_game(array)
