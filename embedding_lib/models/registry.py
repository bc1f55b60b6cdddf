"""The values of `train.model`. A new model is a module with a `Model`, and a line here."""

from embedding_lib.models import graph_bert, line, sdne, skipgram
from embedding_lib.models.entry import Model

MODELS: dict[str, Model] = {
    "skipgram": skipgram.MODEL,
    "cbow": skipgram.MODEL,
    "line": line.MODEL,
    "sdne": sdne.MODEL,
    "graph-bert": graph_bert.MODEL,
}
