import json
import shutil

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.messages.errors import GateError, SettingsError
from tests.pipeline.nights import EDGES, GROWTH, SETTINGS, by_id, median_cosine
from tests.support import write_edges


def pairwise_cosines(vectors):
    matrix = np.array([vectors[node] for node in sorted(vectors)])
    return matrix @ matrix.T


def test_an_update_stays_in_the_earlier_space_and_places_new_nodes(night, out, backend):
    before = by_id(out)
    counts = night([edge for edge in EDGES if 399 not in edge] + GROWTH, **backend)["train"].counts
    assert (counts["new_nodes"], counts["removed_nodes"]) == (4, 1)
    assert counts["median_cosine"] == pytest.approx(median_cosine(before, by_id(out)), abs=1e-4)
    assert counts["median_cosine"] > 0.95
    assert all(int(match["id"]) < 50 for match in walkvec.similar(out, "new") if match["id"] != "leaf")
    assert walkvec.similar(out, "island")[0]["id"] == "shore"
    assert all(stage.reused for stage in walkvec.run(None, out).values())


@pytest.mark.parametrize("change", [{"walk.q": 0.25}, {"train.window": 2}, {"train.epochs": 3}], ids=str)
def test_new_settings_on_an_unchanged_graph_are_applied_in_the_same_space(night, out, tmp_path, change):
    before = by_id(out)
    night(changes=change)
    walkvec.run(tmp_path / "edges.tsv", tmp_path / "fresh", SETTINGS | change)
    after, fresh = by_id(out), by_id(tmp_path / "fresh")
    assert median_cosine(before, after) > 0.85
    from_fresh = np.abs(pairwise_cosines(after) - pairwise_cosines(fresh)).mean()
    assert from_fresh < np.abs(pairwise_cosines(before) - pairwise_cosines(fresh)).mean() / 2


def test_after_many_nights_the_vectors_are_a_fresh_runs_but_for_a_rotation(night, out, tmp_path):
    random, edges, first = np.random.default_rng(0), list(EDGES), by_id(out)
    for number in range(12):
        groups = random.integers(8, size=40) * 50
        edges = [edge for edge in edges if random.random() > 0.005]
        edges += [(group + random.integers(50), f"{group}-{number}") for group in groups]
        night(edges, {"seed": 1})  # another seed, so the first updates lean on the earlier vectors
    walkvec.run(tmp_path / "edges.tsv", tmp_path / "fresh", SETTINGS | {"seed": 1})
    assert np.abs(pairwise_cosines(by_id(out)) - pairwise_cosines(by_id(tmp_path / "fresh"))).max() < 1e-3
    assert median_cosine(first, by_id(out)) > 0.8


@pytest.mark.parametrize("earlier", [{"seed": 7}, {"train.engine": "gensim", "train.epochs": 2}], ids=str)
def test_a_run_that_started_otherwise_is_continued_from_its_vectors(tmp_path, earlier):
    source = write_edges(tmp_path / "ring.tsv", nx.connected_watts_strogatz_graph(2000, 6, 0.02, seed=1).edges)
    walkvec.run(source, tmp_path / "before", SETTINGS | earlier)
    walkvec.run(source, tmp_path / "after", SETTINGS | {"train.previous": tmp_path / "before"})
    walkvec.run(source, tmp_path / "fresh", SETTINGS)
    before, after, fresh = (
        normalize(walkvec.open_embeddings(tmp_path / name).vectors) for name in ("before", "after", "fresh")
    )
    only_rotated = fresh @ orthogonal_procrustes(fresh, before)[0]
    assert np.median((after * before).sum(axis=1)) > np.median((only_rotated * before).sum(axis=1)) + 0.2


def test_ids_that_have_come_to_mean_other_nodes_stop_the_update(night, out):
    before, renamed = (out / "embeddings.parquet").read_bytes(), np.random.default_rng(0).permutation(400)
    with pytest.raises(GateError, match="not in the same space"):
        night([(renamed[a], renamed[b]) for a, b in EDGES])
    assert (out / "embeddings.parquet").read_bytes() == before
    assert night(changes={"gates.min_cosine": 0})["train"].counts["median_cosine"] < 0.5


def test_an_update_from_another_output_is_redone_when_that_changes_and_kept_when_it_goes(out, tmp_path):
    copy, later = shutil.copytree(out, tmp_path / "copy"), tmp_path / "later"
    walkvec.run(tmp_path / "edges.tsv", later, SETTINGS | {"train.previous": copy})
    assert walkvec.plan(None, later, {"train.previous": out}).reused["train"]
    walkvec.run(None, copy, {"train.previous": None, "train.epochs": 2})
    assert not walkvec.plan(None, later).reused["train"]
    shutil.rmtree(copy)
    assert walkvec.run(None, later)["train"].reused


def test_a_previous_run_that_cannot_serve_is_refused_before_any_work(out, tmp_path):
    def refusal(changes):
        with pytest.raises(walkvec.UserError) as caught:
            walkvec.run(tmp_path / "edges.tsv", tmp_path / "new", SETTINGS | {"train.previous": out} | changes)
        assert not (tmp_path / "new").exists()
        return str(caught.value)

    assert "has 16 dimensions" in refusal({"train.dim": 8})
    assert "holds no embeddings" in refusal({"train.previous": tmp_path / "typo"})
    assert "native engine" in refusal({"train.model": "cbow"})
    (out / "embeddings.parquet").unlink()
    assert f"walkvec train {out}" in refusal({})


def test_a_model_that_cannot_continue_does_not_silently_start_afresh(out):
    with pytest.raises(SettingsError, match=r"train\.previous=none"):
        walkvec.run(None, out, {"train.model": "line"})


def test_a_previous_run_of_another_graph_is_refused(night, out):
    with pytest.raises(SettingsError, match="No id of this graph"):
        night([(f"x{a}", f"x{b}") for a, b in EDGES])


def test_link_scores_are_kept_only_for_a_model_that_was_trained_as_the_scored_one(night, out, caplog):
    def kept():
        return [json.loads(file.read_text()) for file in out.glob("stages/train-*/scores.json")]

    scores = walkvec.evaluate(out)
    assert kept()[0]["link_prediction"] == scores["link_prediction"]
    night(EDGES + GROWTH)
    assert walkvec.evaluate(out)["link_prediction"]["mrr"] > 0.1
    assert not kept() and "not kept" in caplog.text
