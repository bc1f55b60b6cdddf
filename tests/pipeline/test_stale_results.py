import numpy as np
import pytest
from scipy.sparse import load_npz

import embedding_lib as walkvec
from embedding_lib.store.locations import Location
from tests.pipeline.nights import EDGES, GROWTH, states, zero
from tests.support import command, rows, write_edges

RESULTS = ("analysis.parquet", "groups", "neighbors.parquet", "report.html")


def test_results_of_earlier_embeddings_are_shown_as_stale_until_they_are_made_again(night, tmp_path, caplog):
    out, groups = tmp_path / "out", write_edges(tmp_path / "groups.tsv", [(node, node // 50) for node in range(100)])

    def derive():
        walkvec.analyze(out)
        walkvec.pool(out, groups)
        walkvec.neighbors(out)
        walkvec.report(out)

    small = [edge for edge in EDGES if max(edge) < 100]
    night(small)
    derive()
    night()
    assert walkvec.status(out)["results"] == dict.fromkeys(RESULTS, "current") and "stale" not in caplog.text

    night(small + GROWTH)
    assert walkvec.status(out)["results"] == dict.fromkeys(RESULTS, "stale")
    assert "neighbors.parquet stale" in " ".join(command("status", out).stdout.split())
    for use, name in (
        (lambda: walkvec.similar(out / "groups", "0"), "groups"),
        (lambda: walkvec.report(out), "analysis"),
    ):
        caplog.clear()
        use()
        assert name in caplog.text and "is stale" in caplog.text
    derive()
    assert walkvec.status(out)["results"] == dict.fromkeys(RESULTS, "current")


def test_new_settings_leave_the_analysis_of_the_same_graph_current(night, out):
    walkvec.analyze(out)
    walkvec.neighbors(out)
    night(changes={"train.window": 2})
    assert walkvec.status(out)["results"] == {"analysis.parquet": "current", "neighbors.parquet": "stale"}


def test_groups_that_were_written_elsewhere_know_their_source(night, out, tmp_path):
    walkvec.pool(out, write_edges(tmp_path / "groups.tsv", [(1, "a"), (2, "b")]), to=tmp_path / "pooled")
    assert not walkvec.status(tmp_path / "pooled")["published"]["stale"]
    night(EDGES + GROWTH)
    assert walkvec.status(tmp_path / "pooled")["published"]["stale"]


@pytest.mark.parametrize("cut_before", ["embeddings.parquet", "ngrams.npz", "vocabulary.parquet", "rows.parquet"])
def test_text_never_leaves_the_files_of_two_runs_together(tmp_path, monkeypatch, cut_before):
    source, out = tmp_path / "notes.csv", tmp_path / "words"
    source.write_text("text\n" + "old words\n" * 2)
    walkvec.embed_text(source, out, {"text.ngrams": 1})
    source.write_text("text\n" + "three new words\n" * 3)
    replacing = Location.replacing

    def cut_off(location):
        if location == Location.at(out / cut_before):
            raise KeyboardInterrupt
        return replacing(location)

    def sizes():
        """Of each file that is there: 2 in the old run, and 3 in the new."""
        files = sorted(out.glob("*.parquet")) + sorted(out.glob("*.npz"))
        return [load_npz(file).shape[0] if file.suffix == ".npz" else len(rows(file)) for file in files]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Location, "replacing", cut_off)
        walkvec.embed_text(source, out, {"text.ngrams": 1})
    assert len(np.unique(sizes())) == 1
    walkvec.embed_text(source, out, {"text.ngrams": 1})
    assert sizes() == [3] * 4

    zero(out / "ngrams.npz")
    assert states(out)["train"] == "damaged"
    assert walkvec.embed_text(source, out, {"text.ngrams": 1}).reused and sizes() == [3] * 4


def test_a_damaged_result_is_not_current(out):
    walkvec.neighbors(out)
    zero(out / "neighbors.parquet")
    assert walkvec.status(out)["results"] == {"neighbors.parquet": "damaged"}
