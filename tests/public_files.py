"""The public .efg and .nfg files, which are kept outside the project, and what is known about them."""

import json
import os
from pathlib import Path

FOLDER = Path(folder) if (folder := os.environ.get("COUNTERPLAY_GAME_FILES")) else None
#: By path within FOLDER. An entry of None marks a good file for which there are no figures.
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8")) if FOLDER else {}
