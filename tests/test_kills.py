"""SIGKILL at random moments of commands whose input changes every night. `pytest -s` shows where the kills landed."""

import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import count
from threading import Thread

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.sparse import load_npz
from typer.testing import CliRunner

import embedding_lib as walkvec
from embedding_lib.cli.app import app
from embedding_lib.graph.stored import read_ids
from embedding_lib.store.locations import is_draft
from tests.support import ROOT, write_edges

pytestmark = pytest.mark.slow

UNBROKEN_NIGHTS = 3  # to time the phases by. The first may compile, and a short phase may go unseen in one
SMALL = ["--set=backend=embedded", "--set=train.dim=16", "--set=train.threads=1"]
EDGES = list(nx.planted_partition_graph(40, 50, 0.2, 0.001, seed=0).edges)
NODES = sorted({node for edge in EDGES for node in edge})


class Update:
    """Each night has other edges, and a node of its own."""

    kills = 55

    def __init__(self, folder):
        self.input, self.output = folder / "edges.tsv", folder / "out"

    def arguments(self, output):
        return ["run", self.input, output, *SMALL, f"--set=train.previous={output}", "--set=train.checkpoint_seconds=0"]

    def deliver(self, night):
        edges = [edge for number, edge in enumerate(EDGES) if number % 100 != night % 100]
        edges += [(f"night{night}", node) for node in NODES[:3]]
        write_edges(self.input, [("src", "dst"), *edges])
        return {str(node) for edge in edges for node in edge}

    def check_files_belong_together(self, embeddings):
        assert read_ids(embeddings.run.stage("graph")).to_pylist() == embeddings.ids.to_pylist()

    def check_result(self, before, after):
        old, new = before[NODES], after[NODES]
        cosines = (old * new).sum(axis=1) / np.linalg.norm(old, axis=1) / np.linalg.norm(new, axis=1)
        assert np.median(cosines) > 0.9


class Afresh:
    """A command that starts from nothing each night, so that a rerun must give what an unbroken run does."""

    def __init__(self, folder):
        self.input, self.output = folder / "input.tsv", folder / "out"

    def check_result(self, before, after):
        unbroken = self.output.with_name(f"unbroken-{after.run.version}")
        finish(self.arguments(unbroken))
        assert np.array_equal(after.vectors, walkvec.open_embeddings(unbroken)[after.ids.to_pylist()])


class Text(Afresh):
    """Each night has one more text, and a word of its own."""

    kills = 20

    def arguments(self, output):
        return ["text", self.input, output, *SMALL]

    def deliver(self, night):
        words = np.random.default_rng(night).integers(200, size=(1000 + night, 20))
        texts = [" ".join([f"night{night}", *(f"word{word}" for word in row)]) for row in words]
        write_edges(self.input, [("id", "text"), *enumerate(texts)])
        return set(" ".join(texts).split())

    def check_files_belong_together(self, embeddings):
        """A side file may be absent until the rerun, but never be of another night."""
        (word,) = (word for word in embeddings.ids.to_pylist() if word.startswith("night"))
        texts, counts = 1000 + int(word.removeprefix("night")), embeddings.run.train.counts
        if (file := self.output / "ngrams.npz").exists():
            assert load_npz(file).shape == (texts, counts["ngrams"])
        if (file := self.output / "rows.parquet").exists():
            assert len(pq.read_table(file)) == texts
        if (file := self.output / "vocabulary.parquet").exists():
            assert word in pq.read_table(file)["ngram"].to_pylist()

    def check_result(self, before, after):
        super().check_result(before, after)
        assert all((self.output / name).exists() for name in ("ngrams.npz", "rows.parquet", "vocabulary.parquet"))


class Graphs(Afresh):
    kills = 15

    def arguments(self, output):
        return ["graphs", self.input, output, *SMALL]

    def deliver(self, night):
        graphs = {f"{night}-{seed}": nx.gnm_random_graph(12, 20, seed + night) for seed in range(300 + night)}
        edges = [(name, *edge) for name, graph in graphs.items() for edge in graph.edges]
        write_edges(self.input, [("graph", "src", "dst"), *edges])
        return set(graphs)

    def check_files_belong_together(self, embeddings):
        assert embeddings.run.stage("collection").counts["graphs"] == len(embeddings)


class Pool(Afresh):
    kills = 10

    def __init__(self, folder):
        super().__init__(folder)
        self.nodes = folder / "nodes"
        finish(["run", write_edges(folder / "edges.tsv", EDGES), self.nodes, *SMALL])

    def arguments(self, output):
        return ["pool", self.nodes, "--groups", self.input, "--method=virtual", "--to", output]

    def deliver(self, night):
        members = [(node, f"{night}-{node % (100 + night)}") for node in NODES]
        write_edges(self.input, [("node", "group"), *members])
        return {group for _, group in members}

    def check_files_belong_together(self, embeddings):
        assert embeddings.run.notes["source"] == walkvec.open_embeddings(self.nodes).run.version


def finish(arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def run_and_kill(arguments, output, phase=None, delay=0.0):
    """Kill the command `delay` seconds into `phase`, if it lasts so long.

    Returns whether it was killed, and the seconds that it spent in each phase. The phases are the stages in its log,
    and "publish", which lasts from the first sight of the embeddings' draft.
    """
    began, log = {}, []

    def follow():
        for line in process.stderr:
            log.append(line)
            if line.rstrip().endswith(": started"):
                began[line.split()[-2].rstrip(":")] = time.monotonic()

    command = [sys.executable, "-m", "embedding_lib", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        reader = Thread(target=follow)
        reader.start()
        worked_until = None
        while process.poll() is None:
            if "publish" not in began and any("embeddings" in name for name in drafts(output)):
                began["publish"] = time.monotonic()
            if began and not any(output.glob(".lock-*")):  # all that is left is to exit
                worked_until = worked_until or time.monotonic()
            elif phase in began and time.monotonic() >= began[phase] + delay:
                process.kill()
            time.sleep(0.0005)
        reader.join()
    assert process.returncode in (0, -signal.SIGKILL), "".join(log)
    phases = sorted(began, key=began.get)
    seconds = np.diff([*sorted(began.values()), worked_until or time.monotonic()])
    return process.returncode != 0, dict(zip(phases, seconds, strict=True))


def drafts(output):
    return [file.name for file in output.glob(".*") if is_draft(file.name)]


@pytest.mark.parametrize("kind", [Update, Text, Graphs, Pool])
def test_a_kill_leaves_the_old_results_or_the_new_and_a_rerun_finishes(kind, tmp_path):
    job, random, landed = kind(tmp_path), np.random.default_rng(0), Counter()
    arguments, lengths = job.arguments(job.output), {}
    for night in range(UNBROKEN_NIGHTS):
        job.deliver(night)
        lengths |= run_and_kill(arguments, job.output)[1]

    kills_in = Counter(dict.fromkeys(lengths, 0))
    for night in count(UNBROKEN_NIGHTS):
        if kills_in.total() == job.kills:
            break
        assert night < 10 * job.kills, f"too few kills have landed: {kills_in}"
        before, tonight = walkvec.open_embeddings(job.output), job.deliver(night)
        phase = min(kills_in, key=kills_in.get)
        was_killed, phases = run_and_kill(arguments, job.output, phase, random.random() * lengths[phase])

        left = walkvec.open_embeddings(job.output)
        is_old = left.ids.equals(before.ids) and np.array_equal(left.vectors, before.vectors)
        assert is_old or set(left.ids.to_pylist()) == tonight
        job.check_files_belong_together(left)

        finish(arguments)
        after, status = walkvec.open_embeddings(job.output), walkvec.status(job.output)
        assert set(after.ids.to_pylist()) == tonight
        assert is_old or np.array_equal(after.vectors, left.vectors)
        assert {stage["state"] for stage in status["stages"].values()} == {"finished"}
        assert not drafts(job.output)
        job.check_files_belong_together(after)
        job.check_result(before, after)
        if was_killed:
            kills_in[list(phases)[-1]] += 1
            landed[f"{list(phases)[-1]}, leaving the {'old' if is_old else 'new'}"] += 1

    print(f"\n{kind.__name__}: {dict(landed)}")
    assert all(kills_in.values()), kills_in
