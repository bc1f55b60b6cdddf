"""Damage is found, a rerun mends it, and the space is kept."""

import json
import shutil
from dataclasses import replace

import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import OutputError
from embedding_lib.pipeline import nodes, stages
from embedding_lib.store.workspace import Workspace
from embedding_lib.walks import shards
from tests.pipeline.nights import DAMAGE, EDGES, GROWTH, by_id, median_cosine, states, truncate, zero
from tests.support import record

each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture
def updated(night, out):
    night(EDGES + GROWTH)
    return out


def model_of(output):
    return next(output.glob("stages/train-*/model.npz"))


@each_damage
def test_damaged_embeddings_are_written_again_from_the_model(updated, damage):
    before = walkvec.open_embeddings(updated).vectors
    damage(updated / "embeddings.parquet")
    assert states(updated)["train"] == "damaged" and not walkvec.status(updated)["published"]
    with pytest.raises(OutputError, match=r"is damaged\. Run `walkvec train OUTPUT`|holds no embeddings"):
        walkvec.similar(updated, "new")
    assert walkvec.run(None, updated)["train"].reused
    assert walkvec.open_embeddings(updated).vectors.tobytes() == before.tobytes()
    assert set(states(updated).values()) == {"finished"}


@each_damage
def test_a_damaged_model_is_trained_again_in_the_same_space(night, updated, damage):
    before = by_id(updated)
    damage(model_of(updated))
    assert states(updated)["train"] == "damaged"
    assert not night()["train"].reused
    assert set(states(updated).values()) == {"finished"}
    assert median_cosine(before, by_id(updated)) > 0.99


@pytest.mark.parametrize("lost", [["embeddings.parquet"], ["embeddings.parquet", "run.json"]], ids=str)
def test_the_next_night_continues_the_space_of_lost_embeddings(night, updated, lost):
    before = by_id(updated)
    for name in lost:
        truncate(updated / name)
    night([*EDGES, *GROWTH, ("new", 3)])
    assert median_cosine(before, by_id(updated)) > 0.98


@pytest.mark.parametrize("damage", [truncate, zero, lambda file: file.unlink()])
def test_a_run_that_cannot_continue_its_space_stops_and_deletes_nothing(night, updated, damage):
    damage(updated / "embeddings.parquet")
    damage(model_of(updated))
    folders = sorted(updated.glob("stages/*"))
    for _ in range(2):
        with pytest.raises(OutputError, match=r"cannot stay in its space.* train\.previous=none"):
            night(EDGES)
    assert sorted(updated.glob("stages/*")) == folders
    night(changes={"train.previous": None})
    assert len(by_id(updated)) == 400


def test_losing_every_stage_and_the_embeddings_is_not_taken_for_a_first_night(night, updated):
    shutil.rmtree(updated / "stages")
    (updated / "embeddings.parquet").unlink()
    with pytest.raises(OutputError, match="cannot stay in its space"):
        night()


@each_damage
def test_a_damaged_record_is_rebuilt(night, updated, damage):
    before = record(updated)
    damage(updated / "run.json")
    assert set(states(updated).values()) == {"finished"}
    assert all(stage.reused for stage in night().values())
    assert record(updated)["settings"] == before["settings"]


def test_a_first_run_that_lost_its_record_is_still_ours(night, tmp_path):
    night(EDGES, until="graph")
    truncate(tmp_path / "out/run.json")
    assert night()["graph"].reused


@pytest.mark.parametrize("stage", ["ingest", "graph", "walk"])
def test_zeros_in_a_stage_are_found_and_it_is_built_again(night, updated, stage):
    file = max(updated.glob(f"stages/{stage}-*/**/*.parquet"), key=lambda file: file.stat().st_size)
    zero(file)
    assert states(updated)[stage] == "damaged"
    assert [name for name, made in night().items() if not made.reused] == [stage]
    assert set(states(updated).values()) == {"finished"}


def test_only_a_damaged_or_missing_shard_is_walked_again(night, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 20_000)
    walks = night(EDGES, {"walk.per_node": 10, "walk.length": 25})["walk"]
    files = sorted(tmp_path.glob("out/stages/walk-*/*.parquet"))
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    truncate(files[0])
    zero(files[1])
    files[2].rename(files[2].with_name(f".{files[2].name}.{'0' * 32}.draft"))
    assert walkvec.run(None, tmp_path / "out")["walk"].counts == walks.counts
    assert sorted(files[0].parent.iterdir())[1:] == files and len(files) == 5
    assert [file.read_bytes() for file in files] == [content for content, _ in before]
    assert [file.stat().st_mtime_ns for file in files[3:]] == [written for _, written in before[3:]]


@pytest.mark.parametrize("stored", [{"renamed_since": 3}, {"window": "wide"}], ids=str)
def test_a_stored_setting_that_cannot_be_used_locks_nothing(night, out, caplog, stored):
    run = record(out)
    run["settings"]["train"] |= stored
    (out / "run.json").write_text(json.dumps(run))
    assert walkvec.status(out)["settings"]["train"]["dim"] == 16
    assert f"train.{next(iter(stored))}" in caplog.text
    assert walkvec.similar(out, "1") and walkvec.run(None, out)["train"].reused


def test_a_new_revision_of_a_stage_redoes_it_and_what_follows(night, out, monkeypatch):
    def redone():
        return [name for name, stage in night().items() if not stage.reused]

    monkeypatch.setitem(stages.STAGES, "walk", replace(stages.STAGES["walk"], revision=99))
    assert redone() == ["walk", "train"]
    monkeypatch.setattr(nodes, "_INGEST_REVISION", 99)
    assert redone() == ["ingest", "graph", "walk", "train"]


def test_a_writer_that_has_lost_its_lock_stops(out):
    workspace = Workspace(out)
    with pytest.raises(OutputError, match="taken over"), workspace.writing(workspace.settings):
        assert walkvec.status(out)["running"]
        workspace.lock.file.remove()
        workspace.clean(keep=[])
    assert list(out.glob("stages/graph-*"))


@pytest.mark.parametrize("text", ["{}", "null", '{"tool": "walkvec"}', '{"tool": "walkvec", "format_version": 2}'])
def test_a_record_or_manifest_that_is_still_json_is_mended_too(night, updated, text):
    for file in (updated / "run.json", *updated.glob("stages/[gt]r*/_manifest.json")):
        file.write_text(text)
    assert states(updated)["train"] == "damaged"
    night()
    assert set(states(updated).values()) == {"finished"}


def test_a_changed_count_in_a_manifest_is_damage(updated):
    manifest = next(updated.glob("stages/graph-*/_manifest.json"))
    manifest.write_text(manifest.read_text().replace('"nodes": 404', '"nodes": 304'))
    assert states(updated)["graph"] == "damaged"


def test_embeddings_that_are_restored_alone_are_continued(night, updated):
    before = by_id(updated)
    shutil.rmtree(updated / "stages")
    (updated / "run.json").unlink()
    night()
    assert median_cosine(before, by_id(updated)) > 0.99


def test_a_copy_of_a_nightly_output_continues_itself_and_not_the_original(night, updated, tmp_path):
    copy, before = shutil.copytree(updated, tmp_path / "copy"), by_id(updated)
    night(changes={"train.previous": None, "seed": 5})
    truncate(copy / "embeddings.parquet")
    assert walkvec.run(None, copy)["train"].reused
    assert not walkvec.run(None, copy, {"train.epochs": 2})["train"].reused
    assert median_cosine(before, by_id(copy)) > 0.9


def test_mending_does_not_train_again_for_a_new_revision(night, tmp_path, monkeypatch):
    night(EDGES, {"train.previous": None})
    before = walkvec.open_embeddings(tmp_path / "out").vectors
    monkeypatch.setattr(nodes, "_GRAPH_REVISION", 99)
    truncate(tmp_path / "out/embeddings.parquet")
    assert all(stage.reused for stage in walkvec.run(None, tmp_path / "out").values())
    assert walkvec.open_embeddings(tmp_path / "out").vectors.tobytes() == before.tobytes()
