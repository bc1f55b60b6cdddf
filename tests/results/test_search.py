import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from embedding_lib.results.embeddings import FOLDED, TRAINED, UNREACHED, Embeddings
from embedding_lib.results.lookup import find_node
from embedding_lib.runtime.errors import QueryError

TITLES = ["Bats of the Rhône: a survey", "박쥐의 생태", "Twice", "twice!", None, "H1N1 in pigs", "Alone"]
IDS = ["a", "b", "c", "d", "PMC7", "7", "z"]


def find(query, ids=IDS, titles=TITLES):
    return find_node(pa.chunked_array([ids]), pa.chunked_array([titles], pa.string()), query)


@pytest.fixture
def embeddings():
    vectors = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
    vectors[6] = 0
    origins = np.array([TRAINED] * 5 + [FOLDED, UNREACHED])
    return Embeddings(pa.chunked_array([IDS]), pa.chunked_array([TITLES]), vectors, origins)


@pytest.mark.parametrize(
    ("query", "row"),
    [
        ("7", 5),
        ("pmc7", 4),
        ("bats of the rhone - A SURVEY.", 0),
        ("박쥐의생태", 1),
        ("Twice", 2),
        ("h1-n1 in pigs", 5),
    ],
)
def test_a_query_forgives_case_and_punctuation(query, row):
    assert find(query) == row


def test_an_ambiguous_title_lists_the_ids():
    with pytest.raises(QueryError, match=r"matches 2 nodes(.|\n)*c  Twice\n  d  twice!"):
        find("TWICE")


@pytest.mark.parametrize("others", [0, 6000])
def test_a_miss_suggests_near_titles(others):
    ids, titles = [str(n + 10) for n in range(others)], [f"A survey of pigs, part {n}" for n in range(others)]
    with pytest.raises(QueryError, match="Nearest:\n  a  Bats of the Rhône"):
        find("bats of the rhine survey", ids + IDS, titles + TITLES)


@pytest.mark.parametrize("query", ["-7", "", "(*"])
def test_a_query_for_nothing_finds_nothing(query):
    with pytest.raises(QueryError, match="No node"):
        find(query)


def test_similar_ranks_trained_nodes_by_cosine(embeddings):
    cosines = cosine_similarity(embeddings.vectors)[0]
    matches = embeddings.similar("a", top=3)
    assert [match["id"] for match in matches] == [IDS[1 + row] for row in np.argsort(-cosines[1:5])[:3]]
    assert matches[0]["score"] == pytest.approx(cosines[1:5].max(), abs=1e-6)


def test_folded_nodes_can_be_asked_about_but_are_listed_only_on_request(embeddings):
    assert len(embeddings.similar("7")) == 5
    assert {match["id"] for match in embeddings.similar("a", include_folded=True)} == {"b", "c", "d", "PMC7", "7"}


def test_a_node_without_a_vector_says_why(embeddings):
    with pytest.raises(QueryError, match="no vector: no edge leads"):
        embeddings.similar("Alone")
