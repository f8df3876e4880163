import sys

import pytest

from ipm import InputError
from ipm.core import plugins


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_file_is_named_without_its_folder_and_hashed_with_what_it_imports(tmp_path):
    (tmp_path / "mine.py").write_text("from beside_mine import VALUE")
    found = []
    for value in (1, 22):
        (tmp_path / "beside_mine.py").write_text(f"VALUE = {value}")
        plugin = plugins.load(f"{tmp_path / 'mine.py'}:VALUE", "none")
        assert (plugin.name, plugin.value) == ("mine.py:VALUE", value)
        found.append((plugin.source_hash, plugin.hash_with_imports()))
    assert found[0][0] == found[1][0] and found[0][1] != found[1][1]


@pytest.mark.parametrize(
    ("source", "reference", "said"),
    [
        ("\n1 / 0", "mine.py:solve", "mine.py, line 2: ZeroDivisionError"),
        ("", "mine.py:solve", "defines no solve"),
        ("", "solve", "no installed package offers it"),
    ],
)
def test_code_that_cannot_be_loaded_gets_one_line(tmp_path, source, reference, said):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=said):
        plugins.load(reference, "none")
