"""A setting takes effect or is refused. Only a preset's, and those that an earlier run stored, give way."""

import re

import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import SettingsError
from tests.support import record, run_on, write_edges

EDGES = [(0, 1), (1, 2), (2, 0)]


@pytest.mark.parametrize(
    ("chosen", "key", "value"),
    [
        ({}, "line.order", "first"),
        ({}, "bert.layers", 3),
        ({}, "train.batch", 8),
        ({}, "text.ngrams", 1),
        ({}, "graphs.steps", 3),
        ({}, "gates.min_cosine", 0.9),
        ({"train.model": "line"}, "walk.length", 5),
        ({"train.model": "line", "line.order": "first"}, "train.negatives", 2),
        ({"train.model": "sdne"}, "train.window", 2),
        ({"train.model": "graph-bert"}, "sdne.hidden", 8),
        ({"train.model": "cbow"}, "train.warm_start", 2),
        ({"train.objective": "hierarchical-softmax"}, "train.negatives", 2),
        ({"train.engine": "native"}, "train.blocks", 2),
        ({"walk.strategy": "broadcast"}, "walk.parts", 2),
        ({"backend": "embedded"}, "spark.memory", "2g"),
    ],
    ids=str,
)
def test_a_run_refuses_a_setting_that_it_would_ignore(tmp_path, chosen, key, value):
    edges = write_edges(tmp_path / "e.tsv", EDGES)
    assert not any(walkvec.plan(edges, tmp_path / "out", chosen).reused.values())
    with pytest.raises(SettingsError, match=f"{re.escape(key)} does not apply"):
        walkvec.run(edges, tmp_path / "out", chosen | {key: value})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("call", "changes"),
    [
        ("embed_text", {"walk.length": 5}),
        ("embed_text", {"train.warm_start": 2}),
        ("embed_graphs", {"graph.directed": True}),
        ("embed_graphs", {"graphs.steps": 3}),
        ("embed_graphs", {"train.dim": 8, "graphs.method": "anonymous-walks"}),
    ],
    ids=str,
)
def test_other_commands_refuse_theirs(tmp_path, call, changes):
    with pytest.raises(SettingsError, match=f"{next(iter(changes))} does not apply"):
        getattr(walkvec, call)(write_edges(tmp_path / "e.tsv", EDGES), tmp_path / "out", changes)
    assert not (tmp_path / "out").exists()


def test_a_presets_settings_give_way_to_another_model_but_a_files_do_not(tmp_path):
    run_on(EDGES, tmp_path, walkvec.read_changes("cord19", ["train.model=line"]))
    stored = record(tmp_path / "out")["settings"]
    assert (stored["graph"]["max_references"], stored["train"]["dim"]) == (25, 32)
    assert stored["walk"] == walkvec.Settings().walk.model_dump()

    (tmp_path / "mine.toml").write_text("[walk]\nlength = 10\n")
    for config, assignments in ((tmp_path / "mine.toml", []), ("cord19", ["walk.length=10"])):
        with pytest.raises(SettingsError, match=r"walk\.length does not apply"):
            run_on(EDGES, tmp_path, walkvec.read_changes(config, ["train.model=line", *assignments]))


def test_stored_settings_give_way_to_another_model(tmp_path):
    run_on(EDGES, tmp_path, {"walk.length": 5, "train.window": 2, "train.dim": 4})
    assert list(walkvec.run(None, tmp_path / "out", {"train.model": "line"})) == ["ingest", "graph", "train"]
    stored, defaults = record(tmp_path / "out")["settings"], walkvec.Settings()
    assert (stored["walk"]["length"], stored["train"]["window"]) == (defaults.walk.length, defaults.train.window)
    assert stored["train"]["dim"] == 4
