import pytest

from embedding_lib import Settings, read_changes
from embedding_lib.messages.errors import SettingsError
from tests.support import ROOT


def configured(*assignments, config=None):
    return Settings().changed(read_changes(config, assignments))


def test_the_preset_is_the_classic_recipe():
    recipe = configured(config=ROOT / "conf/cord19.toml")
    assert (recipe.graph.max_references, recipe.graph.directed) == (25, False)
    assert (recipe.walk.per_node, recipe.walk.length) == (20, 10)
    assert (recipe.train.model, recipe.train.dim, recipe.train.window) == ("skipgram", 32, 4)


def test_an_assignment_overrides_the_file_and_can_unset():
    chosen = configured("train.dim=64", "graph.max_references=none", config=ROOT / "conf/cord19.toml")
    assert (chosen.train.dim, chosen.graph.max_references, chosen.walk.length) == (64, None, 10)


def test_columns_are_names_or_positions():
    chosen = configured("input.source=2", "input.target=cited", "input.weight=none", "input.delimiter=tab").input
    assert (chosen.source, chosen.target, chosen.weight, chosen.delimiter) == (2, "cited", "none", "\t")


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf[train]\r\ndim = 3\r\n")
    assert configured(config=tmp_path / "s.toml").train.dim == 3


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["train.dimm=3"], 'Did you mean "train.dim"'),
        (["length=3"], 'Did you mean "walk.length"'),
        (["train.dim"], "section.key=value"),
        (["train.dim=big"], "train.dim = 'big'"),
        (["walk.length=10001"], "walk.length .* 10000"),
        (["walk.p=nan"], "walk.p"),
        (["train.engine=native", "train.model=cbow"], "train.engine=gensim"),
        (["input.encoding=klingon"], "input.encoding"),
    ],
)
def test_a_bad_setting_is_named(assignments, message):
    with pytest.raises(SettingsError, match=message):
        configured(*assignments)


def test_a_broken_or_missing_file_is_named(tmp_path):
    (tmp_path / "s.toml").write_text("[train]\ndim = \n")
    with pytest.raises(SettingsError, match=r"s\.toml.*line 2"):
        configured(config=tmp_path / "s.toml")
    with pytest.raises(SettingsError, match=r"other\.toml"):
        configured(config=tmp_path / "other.toml")


def test_a_preset_is_found_by_name_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert configured(config="cord19") == configured(config=ROOT / "conf/cord19.toml") != configured()
    with pytest.raises(SettingsError, match="give just cord19"):
        configured(config="conf/cord19.toml")
