import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from embedding_lib.ingest.title_keys import title_key
from embedding_lib.messages.errors import QueryError
from embedding_lib.results.embeddings import FOLDED, TRAINED, UNREACHED, Among, Embeddings
from embedding_lib.results.lookup import Names
from embedding_lib.results.nearest import inverse_lengths, nearest_rows

TITLES = ["Bats of the Rhône: a survey", "박쥐의 생태", "Twice", "twice!", None, "H1N1 in pigs", "Alone"]
IDS = ["a", "b", "c", "d", "PMC7", "7", "z"]


def find(query, ids=IDS, titles=TITLES):
    return Names(pa.chunked_array([ids]), pa.chunked_array([titles], pa.string())).find(query)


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
    assert {match["id"] for match in embeddings.similar("a", among=Among(include_folded=True))} == {
        "b",
        "c",
        "d",
        "PMC7",
        "7",
    }


def test_a_node_without_a_vector_says_why(embeddings):
    with pytest.raises(QueryError, match="no vector: no edge leads"):
        embeddings.similar("Alone")


@given(st.lists(st.text("aB1 -é\u0301ß박", max_size=5), min_size=1, max_size=8), st.text("Ab1 .eés박", max_size=5))
def test_the_quick_search_for_a_title_finds_what_comparing_every_key_does(titles, query):
    same = [row for row, title in enumerate(titles) if title == query]
    same = same or [row for row, title in enumerate(titles) if title_key(title) == title_key(query) != b""]
    names = Names(
        pa.chunked_array([[f"id{n}" for n in range(len(titles))]]), pa.chunked_array([titles[:1], titles[1:]], "string")
    )
    if len(same) == 1:
        assert names.find(query) == same[0]
    else:
        with pytest.raises(QueryError, match=f"matches {len(same)} nodes" if same else "No node"):
            names.find(query, suggest=False)


@given(st.integers(1, 3000), st.integers(1, 300), st.integers(1, 40), st.floats(0, 1))
def test_the_blockwise_search_equals_sorting_all_cosines(nodes, queries, top, share):
    random = np.random.default_rng(nodes)
    vectors, asked = (random.normal(size=(rows, 5)).astype(np.float32) for rows in (nodes, queries))
    allowed = random.random(nodes) < share
    rows, scores = nearest_rows(vectors, np.where(allowed, inverse_lengths(vectors), np.nan), asked, top)
    cosines = np.where(allowed, cosine_similarity(asked, vectors), -np.inf)
    np.testing.assert_allclose(scores, -np.sort(-cosines)[:, :top], atol=1e-5)
    np.testing.assert_allclose(np.where(rows < 0, -np.inf, np.take_along_axis(cosines, rows, 1)), scores, atol=1e-5)


def test_vectors_are_got_by_exact_id(embeddings):
    assert (embeddings[7] == embeddings.vectors[5]).all()
    assert (embeddings[["b", "a", "b"]] == embeddings.vectors[[1, 0, 1]]).all()
    assert "PMC7" in embeddings and "pmc7" not in embeddings
    with pytest.raises(QueryError, match='"A"'):
        embeddings[["a", "A"]]


def test_one_bad_query_does_not_stop_the_others(embeddings):
    answers = embeddings.similar_to_each(["a", "nobody", "h1n1 IN PIGS", "Alone", "TWICE", "Twice"], 2)
    assert [isinstance(answer, QueryError) for answer in answers] == [False, True, False, True, True, False]
    for at, node in ((0, "a"), (2, "7"), (5, "c")):
        assert [match["id"] for match in answers[at]] == [match["id"] for match in embeddings.similar(node, 2)]


def test_an_unseen_paper_lies_between_the_references_that_are_known(embeddings):
    vector = embeddings.vector_from_references(["bats of the rhone, a survey", "박쥐의 생태", "Unknown", "Alone"])
    assert cosine_similarity([vector], [embeddings.vectors[:2].sum(axis=0)])[0, 0] == pytest.approx(1)
    assert embeddings.similar(embeddings.vector_from_references(["b"]))[0]["id"] == "b"
    with pytest.raises(QueryError, match="None of the 1 references"):
        embeddings.vector_from_references(["Unknown"])
