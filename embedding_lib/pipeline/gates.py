"""Checks that a run must pass before it may replace the published embeddings."""

from embedding_lib.messages.errors import GateError
from embedding_lib.messages.progress import log
from embedding_lib.pipeline.job import Job
from embedding_lib.settings.schema import Settings
from embedding_lib.store.published import Published
from embedding_lib.store.tables import ORIGINS


def check_count(published: Published | None, input: str | None, now: int, what: str, settings: Settings) -> None:
    """An input that was read while half delivered gives a valid but much smaller result."""
    if not published or published.input != input:
        return
    before, share = int(sum(published.train.counts[origin] for origin in ORIGINS)), settings.gates.min_node_share
    if now < share * before:
        raise GateError(
            f"{input} now gives {now:,} {what}, under {share:.0%} of the {before:,} that are published, "
            "so the embeddings were left as they are. If the input is whole, pass --set gates.min_node_share=0."
        )


def check_links(job: Job) -> None:
    if (lowest := job.settings.gates.min_mrr) is None:
        return
    from embedding_lib.pipeline.link_run import USUAL_HOLDOUT, score_links

    log.info("gate: training without held-out edges")
    mrr = score_links(job.workspace, job.cluster, job.settings, USUAL_HOLDOUT)["mrr"]
    if mrr < lowest:
        raise GateError(
            f"The MRR on held-out links is {mrr:.3f}, under gates.min_mrr={lowest:g}. Nothing was published."
        )
    log.info("gate: MRR %.3f", mrr)
