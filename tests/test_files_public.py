import pytest
from public_files import EXPECTED, FOLDER

from counterplay.exact.build import build_tree
from counterplay.exact.sequence_form import uniform, values_by_history
from counterplay.games.files import SUFFIXES, read_game

pytestmark = pytest.mark.skipif(FOLDER is None, reason="COUNTERPLAY_GAME_FILES is not set")


def test_every_public_file_has_an_entry():
    found = {path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*") if path.suffix in SUFFIXES}
    assert found == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_public_file_loads_and_matches(name):
    tree = build_tree(read_game(FOLDER / name))
    assert all(label for actions in tree.names.actions for labels in actions for label in labels)
    if expected := EXPECTED[name]:
        assert tree.players == expected["players"]
        assert tree.constant_sum == expected["constant_sum"]
        assert tree.perfect_recall == expected["perfect_recall"]
        values = values_by_history(tree, uniform(tree))
        assert values == pytest.approx(expected["uniform_values"], rel=1e-12, abs=1e-12)
