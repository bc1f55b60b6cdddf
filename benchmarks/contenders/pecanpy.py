"""PecanPy's walks and its gensim training. Its own `embed` cannot switch subsampling off, so this calls both steps."""

from collections.abc import Callable

from gensim.models import Word2Vec
from pecanpy.pecanpy import FirstOrderUnweighted, SparseOTF

from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    settings = job.settings
    first_order = settings["walk.p"] == settings["walk.q"] == 1 and not job.weighted
    mode = FirstOrderUnweighted if first_order else SparseOTF
    graph = mode(p=settings["walk.p"], q=settings["walk.q"], workers=job.threads)
    graph.read_edg(job.edges, weighted=job.weighted, directed=False)

    def embed() -> Result:
        model = Word2Vec(
            graph.simulate_walks(settings["walk.per_node"], settings["walk.length"] - 1),  # it counts steps
            vector_size=settings["train.dim"],
            window=settings["train.window"],
            sample=settings["train.subsample"],
            epochs=settings["train.epochs"],
            workers=job.threads,
            min_count=0,
            sg=1,
        )
        return model.wv.index_to_key, [model.wv.vectors, model.syn1neg]

    return embed


serve(prepare)
