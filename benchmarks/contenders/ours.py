"""walkvec from the graph stage on: walking, training, publishing and reading the vectors back."""

from collections.abc import Callable

import embedding_lib as walkvec
from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    output = f"{job.scratch}/out"
    walkvec.run(job.edges, output, walkvec.read_changes(job.options.get("preset")) | job.recipe, until="graph")

    def embed() -> Result:
        walkvec.run(None, output)
        embeddings = walkvec.open_embeddings(output)
        return embeddings.ids.to_pylist(), [embeddings.vectors]

    return embed


serve(prepare)
