"""Which models need the `neural` extra. This is checked before any work, and without importing it."""

from importlib.util import find_spec

from embedding_lib.messages.errors import SetupError

_PACKAGES = {"sdne": ["torch"], "graph-bert": ["torch"], "diffpool": ["torch", "torch_geometric"]}


def check_installed(model: str) -> None:
    if not all(map(find_spec, _PACKAGES.get(model, []))):
        raise SetupError(f"{model} needs PyTorch. Install walkvec with the extra `neural`.")
