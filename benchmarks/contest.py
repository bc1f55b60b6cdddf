"""Running one contender on one dataset."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.contenders.protocol import Job
from benchmarks.datasets import Dataset, Vectors
from benchmarks.folders import WORK
from benchmarks.processes import THREADS, WALKVEC, Usage, compiled_kernels, watch
from benchmarks.recipes import Recipe
from embedding_lib.kernels.csr import build_csr
from embedding_lib.kernels.walks import WalkRule, make_walks
from embedding_lib.walks.shards import start_nodes

WARM_UP = Dataset("generated-20")
_SHORT_SECONDS = 10  # a longer run is not repeated
_BATCH_WALKS = 1 << 16


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    packages: tuple[str, ...] = ()  # for an environment of its own; the peers on Spark are dependencies of ours
    options: Mapping[str, Any] = field(default_factory=dict)
    needs_walks: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()  # installed apart, for a peer whose own pins cannot be met

    def with_options(self, **options: Any) -> "Contender":
        return replace(self, options={**self.options, **options})

    @property
    def python(self) -> Path:
        if not self.packages:
            return Path(sys.executable)
        folder = WORK / "peers" / self.module.partition("_")[0]
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            for packages in filter(None, (self.needs, self.packages)):
                subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
            (folder / "installed").touch()
        return folder / "bin/python"


OURS = Contender("walkvec", "ours")
OUR_DEEPWALK = Contender("walkvec, `deepwalk`", "ours", options={"preset": "deepwalk"})
GRAPE = Contender("GRAPE", "grape", ("ensmallen==0.8.100",), {"learning_rate": 0.025})
GRAPE_LINE = Contender("GRAPE", "grape_line", GRAPE.packages)
GENSIM = Contender("gensim", "gensim", ("gensim==4.4.0",), {"alpha": 0.05}, needs_walks=True)
PECANPY = Contender("PecanPy", "pecanpy", ("pecanpy==2.0.9", "numpy<2"))
CLEORA = Contender("pycleora", "cleora", ("pycleora==3.2.1", "numpy", "scipy"))
PRONE = Contender("ProNE", "prone", ("nodevectors==0.1.23", "pyarrow"), {"step": 5, "mu": 0.2})
FASTRP = Contender("FastRP", "fastrp", ("fastrp==0.1.1", "pyarrow", "scipy"), {"rounds": (5, 8)})
MLLIB = Contender("Spark MLlib", "on_spark", options={"work": "mllib"}, needs_walks=True)
GRAPHFRAMES = Contender("GraphFrames", "on_spark", options={"work": "graphframes"})


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float  # of the timed work
    usage: Usage  # of the whole process
    matrices: list[Vectors]

    def best(self, score: Callable[[Vectors], Any]) -> Any:
        """A peer with an input and an output matrix is credited with the better of the first and their mean."""
        mean = [(self.matrices[0] + self.matrices[1]) / 2] if len(self.matrices) == 2 else []
        return max(map(score, self.matrices[:1] + mean))


def compete(contender: Contender, dataset: Dataset, recipe: Recipe, repeats: int = 1, cap: float = 1800) -> Outcome:
    """The work once the graph is loaded, in a process that has first done the same on a tiny graph."""
    return _median(lambda: _serve(contender, [WARM_UP, dataset], recipe, cap), repeats)


def peer_job(peer: Contender, dataset: Dataset, recipe: Recipe, repeats: int = 1, cap: float = 1800) -> Outcome:
    """A new process, from the edge file to vectors on disk. An earlier one on a tiny graph has filled its caches."""

    def attempt(graph: Dataset = dataset) -> Outcome:
        outcome = _serve(peer, [graph], recipe, cap)
        return replace(outcome, seconds=outcome.usage.seconds)

    attempt(WARM_UP)
    return _median(attempt, repeats)


def our_job(name: str, dataset: Dataset, recipe: Recipe, preset: str | None = None, repeats: int = 1) -> Outcome:
    """`walkvec run`, timed and warmed as `peer_job` does."""

    def attempt(graph: Dataset = dataset) -> Outcome:
        with tempfile.TemporaryDirectory(dir=WORK) as output:
            usage = whole_job(graph.edges, output, recipe, preset)
            return Outcome(name, usage.seconds, usage, [graph.published(output)])

    attempt(WARM_UP)
    return _median(attempt, repeats)


def whole_job(source: Path, output: str, recipe: Recipe, preset: str | None = None) -> Usage:
    """The command that users type."""
    options = [f"--set={key}={value}" for key, value in recipe.items()]
    if preset:
        options.append(f"--config={preset}")
    return watch([*WALKVEC, "run", source, output, *options])


def _median(attempt: Callable[[], Outcome], repeats: int) -> Outcome:
    """The run with the median time. A first run that had to compile a kernel is not counted."""
    compiled = compiled_kernels()
    outcomes = [attempt()]
    if compiled_kernels() != compiled:
        outcomes = [attempt()]
    if outcomes[0].seconds < _SHORT_SECONDS:
        outcomes += [attempt() for _ in range(repeats - 1)]
    return sorted(outcomes, key=lambda outcome: outcome.seconds)[len(outcomes) // 2]


def _serve(contender: Contender, datasets: list[Dataset], recipe: Recipe, cap: float) -> Outcome:
    """One process works on each dataset in turn. The outcome is that of the last."""
    command = [contender.python, "-m", f"benchmarks.contenders.{contender.module}"]
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        for dataset in datasets:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            walks = str(_walks_as_text(dataset, recipe)) if contender.needs_walks else ""
            graph = str(dataset.edges), dataset.nodes, dataset.weighted
            job = Job(*graph, walks, str(folder), THREADS, recipe, dict(contender.options))
            command.append(json.dumps(job._asdict()))
        usage = watch(command, cap, contender.environment)
        if usage.capped:
            return Outcome(contender.name, cap, usage, [])
        result = json.loads((folder / "result.json").read_text())
        ids = pa.array(result["ids"])
        matrices = [dataset.by_node(ids, np.load(file)) for file in sorted(folder.glob("matrix-*.npy"))]
    return Outcome(contender.name, result["seconds"], usage, matrices)


def _walks_as_text(dataset: Dataset, recipe: Recipe) -> Path:
    """Walks from every node, by our kernel."""
    rule = WalkRule(recipe["walk.length"], recipe.get("walk.p", 1.0), recipe.get("walk.q", 1.0), 0)
    path = dataset.folder / f"walks-{recipe['walk.per_node']}-{rule.length}-{rule.p}-{rule.q}.txt"
    if path.exists():
        return path
    arrays, ids, draft = dataset.arrays, dataset.ids.combine_chunks(), path.with_suffix(".draft")
    weights = arrays["weight"] if dataset.weighted else None
    graph = build_csr(dataset.nodes, arrays["src"], arrays["dst"], weights, directed=False)
    starts = start_nodes(graph)
    total = len(starts) * recipe["walk.per_node"]
    with draft.open("w") as text:
        for first in range(0, total, _BATCH_WALKS):
            walks = make_walks(graph, starts, first, min(_BATCH_WALKS, total - first), rule)
            lines = pc.binary_join(pa.ListArray.from_arrays(walks.offsets, ids.take(walks.nodes)), " ")
            text.write("\n".join(lines.to_pylist()) + "\n")
    return draft.replace(path)
