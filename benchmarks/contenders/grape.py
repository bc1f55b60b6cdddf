"""GRAPE (ensmallen): skip-gram that walks as it trains, or its walks alone."""

from collections.abc import Callable

from ensmallen import Graph, models

from benchmarks.contenders.protocol import Job, Result, serve


def load(job: Job) -> Graph:
    graph = Graph.from_csv(
        edge_path=job.edges,
        directed=False,
        edge_list_separator="\t",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        weights_column_number=2 if job.weighted else None,
        verbose=False,
    )
    graph.enable(vector_sources=True)
    return graph


def prepare(job: Job) -> Callable[[], Result]:
    graph = load(job)
    settings, nodes = job.settings, graph.get_node_names()
    walks = {
        "walk_length": settings["walk.length"],
        "iterations": settings["walk.per_node"],
        "return_weight": 1 / settings["walk.p"],
        "explore_weight": 1 / settings["walk.q"],
    }

    def walk() -> Result:
        graph.complete_walks(**walks)
        return [], []

    def embed() -> Result:
        model = models.SkipGram(
            embedding_size=settings["train.dim"],
            window_size=settings["train.window"],
            epochs=settings["train.epochs"],
            verbose=False,
            **walks,
            **({"number_of_negative_samples": settings["train.negatives"]} | job.options),
        )
        return nodes, list(model.fit_transform(graph))

    return walk if job.options.get("walks_only") else embed


if __name__ == "__main__":
    serve(prepare)
