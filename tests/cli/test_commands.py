"""The command line, in processes of its own."""

import json
import re
import sys
from collections import Counter

import pytest

import embedding_lib as walkvec
from embedding_lib.cli.printing import printable
from embedding_lib.ingest.sample import reference_lists
from embedding_lib.ingest.sample_titles import title_of
from tests.support import command, record, write_edges


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    assert command("sample", folder / "corpus", "--papers", 240).returncode == 0
    return folder, command("run", folder / "corpus", folder / "out", "--config", "conf/cord19.toml")


def test_a_run_logs_plain_lines_and_prints_a_summary(job):
    _, result = job
    assert result.returncode == 0, result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ingest", "graph", "walk", "train", "total"]
    lines = [line[9:] for line in result.stderr.splitlines() if not line.endswith("%")]
    assert lines == [f"{stage}: started" for stage in ("ingest", "graph", "walk", "train")]


def test_similar_papers_share_the_planted_topic(job):
    matches = json.loads(command("similar", job[0] / "out", title_of(1).upper(), "--json", "--top", 20).stdout)
    assert all({"id", "title", "score", "citations"} <= match.keys() for match in matches) and len(matches) == 20
    assert sum("influenza" in match["title"] for match in matches) >= 16


def test_a_file_of_queries_can_keep_to_papers_and_shows_years_and_citations(job):
    (job[0] / "queries.txt").write_bytes(f'\ufeffp0000001\r\n\r\nnothing\r\n"{title_of(2)}" \r\n'.encode())
    result = command("similar", job[0] / "out", "--queries", job[0] / "queries.txt", "--papers", "--json", "--top", 50)
    assert (result.returncode, result.stderr) == (2, "error: 1 of 3 queries have no answer.\n")
    first, missing, last = json.loads(result.stdout)
    assert "No node" in missing["error"]
    cited = Counter(work for works in reference_lists(240) for work in works)
    for match in first["matches"] + last["matches"]:
        paper = int(match["id"].removeprefix("p"))
        assert (match["citations"], match.get("year")) == (cited[paper], 1980 + paper % 40 if cited[paper] else None)

    shown = command("similar", job[0] / "out", "p0000001", "--min-degree", 5).stdout.splitlines()
    works = [re.search(r" (19|20)\d\d +cited (\d+) ", line) for line in shown if " p0" not in line]
    assert works and all(int(work[2]) >= 5 for work in works)


def test_a_dry_run_shows_settings_reuse_memory_and_disk_and_writes_nothing(job):
    before = (job[0] / "out/run.json").read_bytes()
    shown = command("train", job[0] / "out", "--set", "train.dim=64", "--dry-run").stdout
    assert "train.dim = 64" in shown and "memory needed to train: 0." in shown
    assert "backend: embedded" in shown
    assert re.search(r"disk needed: up to \d+ MB; OUTPUT's disk has .* free", shown)
    assert "walk     would be reused\ntrain    would run" in shown
    assert (job[0] / "out/run.json").read_bytes() == before
    assert "a guess" in command("run", job[0] / "corpus", job[0] / "new", "--dry-run").stdout
    assert not (job[0] / "new").exists()


def test_the_disk_that_a_dry_run_asks_for_is_enough(job):
    needed = walkvec.plan(None, job[0] / "out").disk_bytes
    used = sum(file.stat().st_size for file in (job[0] / "out").rglob("*") if file.is_file())
    assert used <= needed < 4 * used


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (("run", "{}/missing", "{}/out"), {}, "does not exist"),
        (("run", "{}/e.tsv", "{}/out", "--set", "walk.lenght=3"), {}, 'Did you mean "walk.length"'),
        (("run", "{}/e.tsv", "{}/out", "--set", "backend=spark"), {"JAVA_HOME": "/nowhere"}, "Java 17"),
        (("run", "{}/e.tsv", "{}/e.tsv/out"), {}, "Not a directory"),
        (
            ("run", "{}/e.tsv", "{}/out", "--set", "graph.min_core=2", "--set", "spark.graphframes_jar=no.jar"),
            {},
            "no.jar",
        ),
        (("walk", "{}/out"), {}, "holds no run"),
        (("similar", "{}/out", "a"), {}, "holds no embeddings"),
    ],
)
def test_a_user_error_is_one_line_and_exit_code_2(tmp_path, arguments, environment, message):
    write_edges(tmp_path / "e.tsv", [("a", "b")])
    result = command(*(word.format(tmp_path) for word in arguments), **environment)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines()[-1].startswith("error: ") and message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()


def test_spark_submit_without_the_jar_says_what_to_pass_before_any_work(java, tmp_path):
    source = write_edges(tmp_path / "e.tsv", [("a", "b")])
    result = command(
        "jobs/pipeline.py", source, tmp_path / "out", "--set", "graph.min_core=2", program=["spark-submit"]
    )
    assert result.returncode == 2
    assert "--packages io.graphframes:graphframes-spark" in result.stdout + result.stderr
    assert not (tmp_path / "out").exists()


def test_spark_submit_runs_on_spark(java, tmp_path):
    source = write_edges(tmp_path / "e.tsv", [("a", "b")])
    result = command("jobs/ingest.py", source, tmp_path / "out", program=["spark-submit"])
    assert result.returncode == 0, result.stdout + result.stderr
    assert record(tmp_path / "out")["backend"] == "spark"


def test_a_terminal_gets_progress_bars(tmp_path):
    in_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", "walkvec"]
    shown = command("sample", tmp_path, "--papers", 50, program=in_terminal, TERM="xterm").stdout
    assert "writing papers" in shown and "━" in shown


def test_control_characters_in_a_title_are_shown_not_obeyed():
    assert printable("a\x1b[2J\nb") == "a\\x1b[2J\\nb"
