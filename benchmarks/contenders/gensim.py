"""gensim in corpus_file mode, on our walks."""

from collections.abc import Callable

from gensim.models import Word2Vec

from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    model = Word2Vec(
        sg=1,
        vector_size=job.settings["train.dim"],
        window=job.settings["train.window"],
        negative=job.settings["train.negatives"],
        sample=job.settings["train.subsample"],
        min_count=1,
        workers=job.threads,
        **job.options,
    )
    model.build_vocab(corpus_file=job.walks)

    def train() -> Result:
        model.train(corpus_file=job.walks, total_words=model.corpus_total_words, epochs=job.settings["train.epochs"])
        return model.wv.index_to_key, [model.wv.vectors, model.syn1neg]

    return train


serve(prepare)
