"""Each export, and the neighbours table, read back by its real consumer."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from sklearn.neighbors import NearestNeighbors

import embedding_lib as walkvec
from embedding_lib.commands import export as exports
from embedding_lib.messages.errors import OutputError, SettingsError
from tests.support import command, published, rows

PLAIN = ["007", "7", "NA", "박쥐", 'http://x/o#"A"']
AWKWARD = ["a b", "a\tb", "a\nb", "a\u00a0b", "a\u2028b"]
VECTORS = (np.random.default_rng(0).normal(size=(5, 3)) * [1, 1e-20, 1e20]).astype(np.float32)


def read_keyed(keyed):
    return keyed.index_to_key, np.array([keyed[node] for node in keyed.index_to_key])


READERS = {
    "txt": lambda file: read_keyed(KeyedVectors.load_word2vec_format(file)),
    "bin": lambda file: read_keyed(KeyedVectors.load_word2vec_format(file, binary=True)),
    "kv": lambda file: read_keyed(KeyedVectors.load(str(file))),
    "npy": lambda file: (json.loads(file.with_suffix(".ids.json").read_text()), np.load(file)),
}


@pytest.mark.parametrize(
    ("suffix", "ids"), [*((suffix, PLAIN) for suffix in READERS), ("kv", AWKWARD), ("npy", AWKWARD)]
)
def test_an_export_reads_back_exactly(tmp_path, monkeypatch, suffix, ids):
    monkeypatch.setattr(exports, "_BATCH_FLOATS", 6)
    walkvec.export(published(tmp_path, ids, VECTORS), file := tmp_path / f"v.{suffix}")
    read_ids, vectors = READERS[suffix](file)
    assert read_ids == ids and vectors.tobytes() == VECTORS.tobytes()


def test_exported_keyed_vectors_search_as_we_do(tmp_path):
    out = published(tmp_path, PLAIN, np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32))
    assert command("export", out, tmp_path / "v", "--format", "gensim").returncode == 0
    theirs = KeyedVectors.load(str(tmp_path / "v")).most_similar("NA")
    assert [node for node, _ in theirs] == [match["id"] for match in walkvec.similar(out, "NA")]


@pytest.mark.parametrize("suffix", ["txt", "bin"])
@pytest.mark.parametrize("node", AWKWARD)
def test_word2vec_refuses_an_id_that_it_cannot_hold_by_name(tmp_path, suffix, node):
    with pytest.raises(OutputError) as caught:
        walkvec.export(published(tmp_path, [*PLAIN[1:], node], VECTORS), tmp_path / f"v.{suffix}")
    assert repr(node) in str(caught.value) and not (tmp_path / f"v.{suffix}").exists()


def test_other_files_are_replaced_only_on_request(tmp_path):
    out, mine = published(tmp_path, PLAIN, VECTORS), tmp_path / "v.ids.json"
    mine.write_text("mine")
    for write in (
        lambda: walkvec.export(out, tmp_path / "v.npy"),
        lambda: walkvec.neighbors(out, to=mine),
        lambda: walkvec.neighbors(out, to=out / "embeddings.parquet"),
        lambda: walkvec.report(out, to=mine),
    ):
        with pytest.raises(OutputError):
            write()
    with pytest.raises(SettingsError, match="Cannot tell the format"):
        walkvec.export(out, tmp_path / "v.xlsx")
    assert mine.read_text() == "mine"
    walkvec.export(out, tmp_path / "v.npy", overwrite=True)
    assert json.loads(mine.read_text()) == PLAIN


@pytest.mark.parametrize(("dim", "recall"), [(4, 0.95), (24, 0.95), (24, 0.5), (24, 1)])
def test_the_neighbours_table_has_the_recall_that_it_reports(tmp_path, dim, recall):
    vectors = np.random.default_rng(0).normal(size=(8000, dim)).astype(np.float32)
    stage = walkvec.neighbors(published(tmp_path, list(map(str, range(8000))), vectors), 5, recall=recall)
    table = pq.read_table(stage.location.path)
    found = table["neighbor"].cast("int64").to_numpy().reshape(8000, 5)
    true = NearestNeighbors(n_neighbors=5, metric="cosine").fit(vectors).kneighbors(return_distance=False)
    actual = (found[:, :, None] == true[:, None, :]).any(axis=2).mean()
    assert actual >= min(recall, 0.9999) and stage.counts["recall"] == pytest.approx(actual, abs=0.02)
    assert actual < recall + 0.2  # or the index did more work than it was asked to
    assert table["id"].to_pylist()[4:6] == ["0", "1"] and table["rank"].to_pylist()[4:6] == [5, 1]


def test_folded_nodes_have_neighbours_but_are_none_and_unreached_nodes_have_no_rows(tmp_path):
    vectors = np.array([[1, 0], [0, 2], [3, 4], [0, 0]], np.float32)
    out = published(tmp_path, list("abfu"), vectors, np.array([0, 0, 1, 2], np.int8))
    assert "recall 1.000" in command("neighbors", out).stdout
    table = [
        (row["id"], row["rank"], row["neighbor"], round(row["score"], 3)) for row in rows(out / "neighbors.parquet")
    ]
    assert table == [("a", 1, "b", 0), ("b", 1, "a", 0), ("f", 1, "b", 0.8), ("f", 2, "a", 0.6)]
