"""GRAPE's LINE: both orders, half of the columns each."""

from collections.abc import Callable

import numpy as np
from ensmallen import models

from benchmarks.contenders.grape import load
from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    graph = load(job)

    def embed() -> Result:
        options = {"embedding_size": job.settings["train.dim"] // 2, "verbose": False} | job.options
        first, second = (order(**options) for order in (models.FirstOrderLINE, models.SecondOrderLINE))
        halves = first.fit_transform(graph), second.fit_transform(graph)[0]
        units = [half / np.linalg.norm(half, axis=1, keepdims=True) for half in halves]
        return graph.get_node_names(), [np.hstack(units) * 2**0.5]  # scaled as ours are, which helps the classifier

    return embed


serve(prepare)
