"""The command line, in processes of its own."""

import json
import sys

import pytest

from embedding_lib.cli.printing import harmless
from embedding_lib.ingest.sample_titles import title_of
from tests.support import command, write_edges


@pytest.fixture(scope="module")
def job(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    assert command("sample", folder / "corpus", "--papers", 240).returncode == 0
    return folder, command("run", folder / "corpus", folder / "out", "--config", "conf/cord19.toml")


def test_a_run_logs_plain_lines_and_prints_a_summary(job):
    _, result = job
    assert result.returncode == 0, result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ingest", "graph", "walk", "train", "total"]
    assert [line[9:] for line in result.stderr.splitlines() if not line.endswith("%")] == [
        f"{stage}: started" for stage in ("ingest", "graph", "walk", "train")
    ]


def test_similar_papers_share_the_planted_topic(job):
    matches = json.loads(command("similar", job[0] / "out", title_of(1).upper(), "--json", "--top", 20).stdout)
    assert [match.keys() for match in matches] == [{"id", "title", "score"}] * 20
    assert sum("influenza" in match["title"] for match in matches) >= 16


@pytest.mark.parametrize(
    "arguments", [("similar", "{}/out", "p0000001"), ("run", "{}/corpus", "{}/out", "--config", "conf/cord19.toml")]
)
def test_commands_that_need_no_spark_do_not_import_it(job, arguments):
    result = command(*(word.format(job[0]) for word in arguments), PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0
    assert "pyarrow" in result.stderr and "pyspark" not in result.stderr


def test_a_dry_run_shows_settings_reuse_and_memory_and_writes_nothing(job):
    before = (job[0] / "out/run.json").read_bytes()
    shown = command("train", job[0] / "out", "--set", "train.dim=64", "--dry-run").stdout
    assert "train.dim = 64" in shown and "memory needed to train: 0." in shown
    assert "walk     would be reused\ntrain    would run" in shown
    assert (job[0] / "out/run.json").read_bytes() == before
    assert "a guess" in command("run", job[0] / "corpus", job[0] / "new", "--dry-run").stdout
    assert not (job[0] / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (("run", "{}/missing", "{}/out"), {}, "does not exist"),
        (("run", "{}/e.tsv", "{}/out", "--set", "walk.lenght=3"), {}, 'Did you mean "walk.length"'),
        (("run", "{}/e.tsv", "{}/out"), {"JAVA_HOME": "/nowhere"}, "Java 17"),
        (("run", "{}/e.tsv", "{}/e.tsv/out"), {}, "Cannot create"),
        (
            ("run", "{}/e.tsv", "{}/out", "--set", "graph.min_core=2", "--set", "spark.graphframes_jar=no.jar"),
            {},
            "no.jar",
        ),
        (("walk", "{}/out"), {}, "holds no run"),
        (("similar", "{}/out", "a"), {}, "holds no embeddings"),
    ],
)
def test_a_user_error_is_one_line_and_exit_code_2(java, tmp_path, arguments, environment, message):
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


def test_a_terminal_gets_progress_bars(tmp_path):
    in_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", "walkvec"]
    shown = command("sample", tmp_path, "--papers", 50, program=in_terminal, TERM="xterm").stdout
    assert "writing papers" in shown and "━" in shown


def test_control_characters_in_a_title_are_shown_not_obeyed():
    assert harmless("a\x1b[2J\nb") == "a\\x1b[2J\\nb"
