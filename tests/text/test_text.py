from collections import Counter
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import load_npz

import embedding_lib as walkvec
from embedding_lib.ingest.texts import read_texts
from embedding_lib.messages.errors import InputError, OutputError
from embedding_lib.models.text.ngrams import count_ngrams
from embedding_lib.models.text.words import spaced_words
from embedding_lib.settings.sections import TextSettings
from tests.support import command, published, record, rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SARS-CoV-2: a Straße", "sars cov 2 a strasse"),
        ("Cafe\u0301 CAFÉ in\xadfection ﬁt", "café café infection fit"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("冠状病毒RNA", "冠 状 病 毒 rna"),
        ("코로나 바이러스, فيروس كورونا", "코로나 바이러스 فيروس كورونا"),
        (None, ""),
    ],
)
def test_words_in_any_script(text, words):
    assert spaced_words(pa.chunked_array([[text]], pa.string()))[0].split() == words.split()


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=6), min_size=1, max_size=8), st.integers(1, 3))
def test_ngrams_are_counted(texts, min_count):
    counted = [Counter([*words, *map(" ".join, pairwise(words))]) for words in texts]
    common = sorted(
        gram for gram, rows in Counter(gram for row in counted for gram in row).items() if rows >= min_count
    )
    matrix, ngrams = count_ngrams([" ".join(words) for words in texts], 2, min_count, None)
    assert ngrams == common
    assert matrix.toarray().tolist() == [[row[gram] for gram in common] for row in counted]


@pytest.mark.parametrize("model", ["skipgram", "cbow"])
def test_a_table_gives_a_sparse_matrix_and_similar_words(tmp_path, model):
    random, topics = np.random.default_rng(0), [[f"{stem}{n}" for n in range(20)] for stem in ("Virus", "кот")]
    lines = [f"p{n},#{random.choice(topics[n % 2])},{' '.join(random.choice(topics[n % 2], 12))}" for n in range(3000)]
    (tmp_path / "t.csv").write_text("\n".join(["id,Title,abstract", *lines]))
    walkvec.embed_text(tmp_path / "t.csv", out := tmp_path / "out", {"train": {"model": model, "dim": 16}})
    counts, ngrams = load_npz(out / "ngrams.npz"), [row["ngram"] for row in rows(out / "vocabulary.parquet")]
    assert (counts.format, counts.shape) == ("csr", (3000, len(ngrams)))
    assert rows(out / "rows.parquet")[5] == {"id": "p5"}
    assert counts[[5]].toarray()[0, [ngrams.index(word) for word in topics[1]]].sum() == 13
    assert all(match["id"].startswith("virus") for match in walkvec.similar(out, "VIRUS3"))


def test_the_command_takes_any_column(tmp_path):
    (tmp_path / "t.tsv").write_text("year\tnote\n2001\tred fox\n2002\tred hen\n")
    refused = command("text", tmp_path / "t.tsv", tmp_path / "out")
    assert refused.returncode == 2 and "text.columns" in refused.stderr
    assert not (tmp_path / "out").exists()
    assert command("text", tmp_path / "t.tsv", tmp_path / "out", "--set", "text.columns=note").returncode == 0
    assert rows(tmp_path / "out/vocabulary.parquet") == [{"ngram": "red", "count": 2}]
    assert rows(tmp_path / "out/rows.parquet") == [{"id": "1"}, {"id": "2"}]
    assert walkvec.status(tmp_path / "out")["stages"]["train"]["state"] == "finished"


def test_a_corpus_and_a_run_on_it_give_the_same_titles(backend, tmp_path):
    walkvec.write_sample(tmp_path / "corpus", 20)
    graph = walkvec.run(tmp_path / "corpus", tmp_path / "run", until="graph")["graph"]
    for source in ("corpus", "run"):
        stage = walkvec.embed_text(tmp_path / source, tmp_path / f"{source}-text", {"train.dim": 8}, **backend)
        assert stage.counts["texts"] == graph.counts["nodes"]
    assert rows(tmp_path / "corpus-text/vocabulary.parquet") == rows(tmp_path / "run-text/vocabulary.parquet")


def test_words_never_replace_a_graphs_embeddings_nor_the_reverse(tmp_path):
    (tmp_path / "t.csv").write_text("id,title\na,red fox\nb,red hen\n")
    with pytest.raises(OutputError, match="`walkvec run`"):
        walkvec.embed_text(tmp_path / "t.csv", published(tmp_path, ["a"], np.ones((1, 2), np.float32)))
    walkvec.embed_text(tmp_path / "t.csv", tmp_path / "words")
    with pytest.raises(OutputError, match="`walkvec text`"):
        walkvec.run(tmp_path / "t.csv", tmp_path / "words")
    with pytest.raises(InputError, match=r"text\.min_count"):
        walkvec.embed_text(tmp_path / "t.csv", tmp_path / "words", {"text.min_count": 3})
    assert len(walkvec.open_embeddings(tmp_path / "words")) == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text\nthe text here\nbye\nsee you\n", [("1", "the text here"), ("2", "bye"), ("3", "see you")]),
        ("text\nHello, you\nbye\nsee you\n", [("1", "Hello, you"), ("2", "bye"), ("3", "see you")]),
        ("text_id,body\nT1,hello there\n", [("T1", "hello there")]),
        ("id;Paper Title;abstract\n7;Bats;They fly\n", [("7", "Bats\nThey fly")]),
    ],
)
def test_the_usual_columns_are_found(tmp_path, content, expected):
    (tmp_path / "t.txt").write_text(content)
    assert [tuple(row.values()) for row in read_texts(str(tmp_path / "t.txt"), TextSettings()).to_pylist()] == expected


def test_text_reuses_what_is_finished_and_resumes_what_was_cut_off(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,title\na,red fox\nb,red hen\nc,old fox\n")

    def redone(changes):
        walkvec.embed_text(table, tmp_path / "out", changes)
        return [name for name, stage in record(tmp_path / "out")["stages"].items() if not stage["reused"]]

    ctrl_c = patch("embedding_lib.models.text.word_vectors.train_words", side_effect=KeyboardInterrupt)
    with ctrl_c, pytest.raises(KeyboardInterrupt):
        redone({})
    assert not (tmp_path / "out/embeddings.parquet").exists()
    assert redone({}) == ["train"]
    assert redone({}) == []
    assert redone({"train.dim": 4}) == ["train"]
    assert redone({"train.dim": 4, "text.ngrams": 1}) == ["ngrams", "train"]
    table.write_text(table.read_text() + "d,old hen\n")
    assert redone({"train.dim": 4, "text.ngrams": 1}) == ["texts", "ngrams", "train"]
    assert sorted(walkvec.open_embeddings(tmp_path / "out").ids.to_pylist()) == ["fox", "hen", "old", "red"]
