"""Running one contender on one dataset, and scoring what it returns."""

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
from numpy.typing import NDArray

import embedding_lib as walkvec
from benchmarks.contenders.ours import store_graph, store_walks
from benchmarks.contenders.protocol import Job
from benchmarks.datasets import WORK, Dataset
from benchmarks.processes import THREADS, Usage, watch
from embedding_lib.settings.schema import Settings, flatten
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import parquet_files, read_batches

Vectors = NDArray[np.float32]
Recipe = dict[str, Any]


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
GRAPE = Contender("GRAPE", "grape", ("ensmallen==0.8.100",), {"learning_rate": 0.025})
GRAPE_LINE = Contender("GRAPE", "grape_line", GRAPE.packages)
GENSIM = Contender("gensim", "gensim", ("gensim==4.4.0",), {"alpha": 0.05}, needs_walks=True)
PECANPY = Contender("PecanPy", "pecanpy", ("pecanpy==2.0.9", "numpy<2"))
CLEORA = Contender("pycleora", "cleora", ("pycleora==3.2.1", "numpy", "scipy"))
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
    """The run with the median time."""
    settings, python, outcomes = Settings().changed(recipe), contender.python, []
    if settings.train.walks:
        settings = settings.changed({"train.epochs": settings.train.passes})
    walks = str(_walks_as_text(dataset, settings)) if contender.needs_walks else ""
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            given = flatten(settings.model_dump()), dict(contender.options)
            job = Job(str(dataset.edges), dataset.nodes, dataset.weighted, walks, scratch, THREADS, *given)
            command = [python, "-m", f"benchmarks.contenders.{contender.module}", json.dumps(job._asdict())]
            usage = watch(command, cap, contender.environment)
            if usage.capped:
                return Outcome(contender.name, cap, usage, [])
            result = np.load(f"{scratch}/result.npz")
            matrices = [by_node(dataset, result["nodes"], result[key]) for key in result if key.startswith("arr_")]
            outcomes.append(Outcome(contender.name, float(result["seconds"]), usage, matrices))
    return sorted(outcomes, key=lambda outcome: outcome.seconds)[repeats // 2]


def whole_job(source: Path, output: str, recipe: Recipe) -> Usage:
    """The command that users type."""
    settings = recipe | {"train.threads": THREADS, "spark.master": f"local[{THREADS}]"}
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    return watch([sys.executable, "-m", "embedding_lib", "run", source, output, *assignments])


def compete_whole(dataset: Dataset, recipe: Recipe) -> Outcome:
    with tempfile.TemporaryDirectory(dir=WORK) as output:
        usage = whole_job(dataset.edges, output, recipe)
        published = walkvec.open_embeddings(output)
    vectors = by_node(dataset, published.ids.cast(pa.int64()).to_numpy(), published.vectors)
    return Outcome("walkvec run", usage.seconds, usage, [vectors])


def by_node(dataset: Dataset, nodes: NDArray[np.int64], rows: Vectors) -> Vectors:
    matrix = np.zeros((dataset.nodes, rows.shape[1]), np.float32)
    matrix[nodes] = rows
    return matrix


def _walks_as_text(dataset: Dataset, settings: Settings) -> Path:
    """The very walks that walkvec trains on."""
    walk = settings.walk
    path = dataset.folder / f"walks-{walk.per_node}-{walk.length}-{walk.p}-{walk.q}-{settings.seed}.txt"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            columns = [dataset.arrays[name] for name in ("src", "dst", "weight")]
            shards = store_walks(store_graph(columns, dataset.nodes, Location.at(scratch)), settings, THREADS)
            with Path(scratch, "text").open("w") as text:
                for batch in read_batches(parquet_files(shards.location), 1 << 16):
                    lines = pc.binary_join(batch["walk"].cast(pa.list_(pa.string())), " ")
                    text.write("\n".join(lines.to_pylist()) + "\n")
            Path(scratch, "text").rename(path)
    return path
