"""What the PyTorch models share: the device, sparse rows, and a training loop that can be resumed."""

import io
import json
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from embedding_lib.backends.machine import available_cores
from embedding_lib.messages.errors import DivergedError
from embedding_lib.messages.progress import log, progress
from embedding_lib.models.checkpoints import write_rows
from embedding_lib.models.loss import POINTS, empty_curve
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location

Indices = NDArray[Any]

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WEIGHTS_FILE = "weights.pt"


def tensor(array: NDArray[Any]) -> Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(DEVICE)


class SparseRows(NamedTuple):
    columns: Tensor
    offsets: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: csr_array) -> "SparseRows":
        return cls(tensor(rows.indices).long(), tensor(rows.indptr[:-1]).long(), tensor(rows.data))

    def times(self, weights: Tensor) -> Tensor:
        return functional.embedding_bag(self.columns, weights, self.offsets, mode="sum", per_sample_weights=self.values)


@contextmanager
def seeded(settings: Settings) -> Iterator[None]:
    """The run's seed and threads, leaving the caller's own as they were."""
    threads = torch.get_num_threads()
    torch.set_num_threads(settings.train.threads or available_cores())
    try:
        with torch.random.fork_rng([DEVICE] if DEVICE.type == "cuda" else []):
            torch.manual_seed(settings.seed)
            yield
    finally:
        torch.set_num_threads(threads)


def batches(nodes: Indices, size: int) -> list[Indices]:
    """Of nearly equal sizes, so that the last is not a small and noisy one."""
    return np.array_split(nodes, -(-len(nodes) // size))


def step(optimisers: Sequence[torch.optim.Optimizer], loss: Tensor) -> float:
    if not np.isfinite(value := loss.item()):
        raise DivergedError
    loss.backward()
    for optimiser in optimisers:
        optimiser.step()
        optimiser.zero_grad()
    return value


def fit_epochs(
    module: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    loss_of: Callable[[Indices, np.random.Generator], Tensor],
    nodes: Indices,
    epochs: int,
    settings: Settings,
    model: Location | None,
) -> None:
    """Shuffled mini-batches of `nodes`. `model` gets the loss curve, and the weights are checkpointed beside it."""
    parts: list[Any] = [module, *optimisers]
    file, size = model and model.parent / WEIGHTS_FILE, len(batches(nodes, settings.train.batch))
    saved = (file and load_weights(file)) or {"states": [], "losses": []}
    for part, state in zip(parts, saved["states"], strict=False):
        part.load_state_dict(state)
    if losses := saved["losses"]:
        log.info("train: resumed after %d batches", len(losses))
    module.train()
    deadline = time.monotonic() + settings.train.checkpoint_seconds
    with progress("training", epochs * size) as report:
        for epoch in range(len(losses) // size, epochs):
            random = np.random.default_rng([settings.seed, epoch])
            torch.manual_seed(random.integers(1 << 62))
            shuffled = batches(random.permutation(nodes), settings.train.batch)
            if done := len(losses) % size:
                random.bit_generator.state = json.loads(saved["numpy"])
                torch.set_rng_state(saved["torch"].cpu())
            for batch in shuffled[done:]:
                losses.append(step(optimisers, loss_of(batch, random)))
                report(len(losses))
                if file and ((finished := len(losses) == epochs * size) or time.monotonic() >= deadline):
                    states = [part.state_dict() for part in parts[: 1 if finished else None]]
                    draws = {"numpy": json.dumps(random.bit_generator.state), "torch": torch.get_rng_state()}
                    with file.replacing() as draft, draft.create() as stream:
                        torch.save({"states": states, "losses": losses, **draws}, stream)
                    deadline = time.monotonic() + settings.train.checkpoint_seconds
    if model:
        curve = empty_curve()
        for number, some in enumerate(stretches := np.array_split(losses, min(POINTS, len(losses)))):
            curve[number * (POINTS - 1) // max(1, len(stretches) - 1)] = some.mean()
        write_rows(model, {"loss": (POINTS, [curve])})


def keep_best(
    module: nn.Module, epochs: int, train_epoch: Callable[[], None], logits: Callable[[], Tensor], truth: Indices
) -> int:
    """Train, and go back to the epoch whose `logits` for the validation data are most often right. Returns it."""
    best, kept, classes = (-1.0, 0.0, 0), module.state_dict(), tensor(truth)
    with progress("training", epochs) as report:
        for epoch in range(1, epochs + 1):
            module.train()
            train_epoch()
            module.eval()
            accuracy = ((found := logits()).argmax(dim=1) == classes).float().mean().item()
            if (standing := (accuracy, -functional.cross_entropy(found, classes).item(), epoch)) > best:
                best, kept = standing, deepcopy(module.state_dict())
            report(epoch)
    module.load_state_dict(kept)
    return best[2]


def load_weights(file: Location) -> dict[str, Any] | None:
    """None if the file is missing or damaged."""
    try:
        return dict(torch.load(io.BytesIO(file.read_bytes()), DEVICE, weights_only=True))
    except (FileNotFoundError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
        return None
