"""The real corpus as a nightly update, through each kind of damage."""

import shutil

import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import GateError, OutputError
from tests.pipeline.nights import states, truncate, zero

pytestmark = pytest.mark.slow

NIGHTS = [
    ("embeddings.parquet", truncate),
    ("embeddings.parquet", zero),
    ("stages/train-*/model.npz", truncate),
    ("run.json", truncate),
    ("run.json", lambda file: file.unlink()),
    ("stages/graph-*/edges/*.parquet", zero),
    ("stages/walk-*/*.parquet", zero),
]


def test_the_corpus_grows_night_by_night_in_one_space_whatever_is_damaged(unpacked, tmp_path):
    parses, out = sorted(unpacked("cord19-2020-03-13").rglob("*.json"), key=lambda file: file.name), tmp_path / "out"
    settings = walkvec.read_changes("cord19") | {"train.previous": out}

    def night(number, delivered):
        folder = tmp_path / f"night-{number}"
        folder.mkdir()
        for parse in parses[:delivered]:
            (folder / parse.name).unlink(missing_ok=True)
            (folder / parse.name).symlink_to(parse)
        return walkvec.run(folder, out, settings)["train"].counts

    night(0, 12_000)
    for number, (pattern, damage) in enumerate(NIGHTS, 1):
        damage(max(out.glob(pattern), key=lambda file: file.stat().st_size))
        counts = night(number, 12_000 + 150 * number)
        print(pattern, counts)
        assert counts["median_cosine"] > 0.9 and counts["new_nodes"] > 1000
        assert set(states(out).values()) == {"finished"}

    with pytest.raises(GateError):
        night("half", 3000)
    truncate(out / "embeddings.parquet")
    shutil.rmtree(next(out.glob("stages/train-*")))
    with pytest.raises(OutputError, match="cannot stay in its space"):
        night("lost", len(parses))
