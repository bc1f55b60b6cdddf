import csv
import hashlib
import json
import tarfile
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import embedding_lib as walkvec
from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.ingest.cord19.migration import ONE_ROW_FOR_EACH_ID
from embedding_lib.ingest.cord19.titles import are_boilerplate
from embedding_lib.ingest.cord19.works import title_keys, work_ids
from embedding_lib.ingest.sample import reference_lists
from embedding_lib.ingest.sample_titles import title_of
from embedding_lib.ingest.title_keys import title_key
from embedding_lib.messages.errors import InputError, OutputError
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import CORPUS_NODES
from tests.ingest.raw import ingest

SPREAD = "How a virus spreads among urban bats"
BATS = "Bats of the Rhône valley"
SHARED_LIST = [f"Finding number {n} about ferrets" for n in range(12)]


def work(title):
    return "work:" + hashlib.blake2b(title_key(title), digest_size=10).hexdigest()


def write_parse(folder, paper_id, title, cited, indent=None):
    doi = {"DOI": ["10.1000/cut-short"]}  # on every reference, so it must join none of them
    entries = {
        f"B{n}": {"title": text, "year": None, "other_ids": doi if n else {"DOI": []}} for n, text in enumerate(cited)
    }
    folder.mkdir(parents=True, exist_ok=True)
    document = {"paper_id": paper_id, "metadata": {"title": title}, "body_text": [], "bib_entries": entries}
    (folder / f"{paper_id}.json").write_text(json.dumps(document, indent=indent))


def write_release(root):
    pdf, pmc = root / "document_parses/pdf_json", root / "document_parses/pmc_json"
    write_parse(pdf, "a1", "Journal of Bats How a virus", ["Only in the PDF"], indent=2)
    write_parse(pdf, "a2", "Supplementary figures", [])
    write_parse(pmc, "PMC1", "How a virus spreads", [BATS, "", None, "박쥐의 생태", "Publisher's Note", SPREAD])
    write_parse(pdf, "b", "A second paper", ["BATS OF THE RHONE VAL LEY.", BATS, SPREAD.upper(), "A Second Paper."])
    write_parse(pdf, "c", "Supporting information", [BATS, "박쥐의 분포"])
    write_parse(pdf, "d", "Supporting information", [BATS, "Supporting information", "World Health Organization"])
    write_parse(pdf, "e", "", [])
    write_parse(pdf, "f", "", SHARED_LIST[1:])
    write_parse(pmc, "PMC2", "Ferrets", SHARED_LIST)
    with (root / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["cord_uid", "sha", "title", "abstract", "pmcid"],
                ["uid1", "a1; a2", SPREAD, 'Two\nlines, "quoted"', ""],
                ["uid1", "", SPREAD, "", "PMC1"],
                ["uid9", "", "Listed, with no parse", "", ""],
            ]
        )
    (root / "json_schema.txt").write_text("{ not a parse")
    (root / "stats.json").write_text('{"papers": 3}')
    (pdf / "._a1.json").write_bytes(b"\0\5")
    return root


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def corpus(release):
    return ingest(release)


def cited_by(corpus, paper):
    return {target for source, target, _ in corpus.edges if source == paper and target != paper}


def test_each_id_has_one_row(corpus):
    ends = {end for edge in corpus.edges for end in edge[:2]}
    assert [node[0] for node in corpus.nodes] == sorted(ends | {"e"})


def test_both_backends_give_the_same_tables(corpus, release, spark, tmp_path):
    assert ingest(release, spark) == corpus
    dated = write_dated_release(tmp_path)
    assert ingest(dated, spark) == ingest(dated)


def test_a_listed_paper_is_one_node_with_metadatas_id_and_title_and_its_fuller_list(corpus):
    assert corpus.titles["uid1"] == SPREAD
    assert not {"a1", "a2", "PMC1", "uid9"} & corpus.titles.keys()
    assert cited_by(corpus, "uid1") == {work(BATS), work("박쥐의 생태")}


def test_unlisted_pdf_and_pmc_parses_of_one_paper_are_one_node(corpus):
    assert "f" not in corpus.titles
    assert len(cited_by(corpus, "PMC2")) == 12


def test_papers_with_junk_or_no_titles_stay_distinct(corpus):
    assert [corpus.titles[paper] for paper in "cde"] == [None, None, None]
    assert cited_by(corpus, "d") == {work(BATS)}


def test_spellings_are_one_work_under_the_commonest(corpus):
    assert corpus.titles[work("bats of the rhone valley")] == BATS
    assert {"박쥐의 생태", "박쥐의 분포"} <= set(corpus.titles.values())


def test_a_reference_to_a_paper_is_that_paper_and_repeats_and_own_titles_are_dropped(corpus):
    assert [target for source, target, _ in corpus.edges if source == "b"] == ["uid1", work(BATS)]


def test_what_was_dropped_is_counted(corpus):
    reasons = ("untitled", "boilerplate", "repeated", "own_title")
    assert [corpus.counts[f"{reason}_references"] for reason in reasons] == [2, 3, 1, 1]


def test_an_archive_within_an_archive_gives_the_same_graph(release, corpus, tmp_path):
    with tarfile.open(tmp_path / "document_parses.tar.gz", "w:gz") as inner:
        inner.add(release / "document_parses", "document_parses")
    with tarfile.open(tmp_path / "release.tar.gz", "w:gz") as outer:
        outer.add(tmp_path / "document_parses.tar.gz", "./2022-06-02/document_parses.tar.gz")
        outer.add(release / "metadata.csv", "./2022-06-02/metadata.csv")
    assert ingest(tmp_path / "release.tar.gz") == corpus


@pytest.mark.parametrize(("mode", "kept"), [("gz", -6), ("gz", 300), ("", 4096)])
def test_a_cut_archive_stops_the_run(release, tmp_path, mode, kept):
    archive = tmp_path / f"release.tar.{mode}".rstrip(".")
    with tarfile.open(archive, f"w:{mode}", format=tarfile.GNU_FORMAT) as file:
        file.add(release, "release")
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated or damaged"):
        ingest(archive)


def test_a_broken_file_stops_the_run_unless_its_share_is_allowed(tmp_path, caplog):
    for paper in "abc":
        write_parse(tmp_path / "in", paper, paper, [BATS])
    (tmp_path / "in/cut.json").write_text('{"paper_id": "x", "bib_ent')
    for share in (0, 0.2):
        with pytest.raises(InputError, match=r"cut\.json is truncated.*input\.max_skipped"):
            ingest(tmp_path / "in", max_skipped=share)
    assert ingest(tmp_path / "in", max_skipped=0.25).counts["skipped_files"] == 1
    assert "cut.json" in caplog.text


@pytest.mark.parametrize(("a", "b"), [("がん", "かん"), ("काम", "कम"), ("H1N1", "H1N2"), ("α chain", "β chain")])
def test_different_titles_keep_different_keys(a, b):
    assert title_key(a) != title_key(b)


def test_works_that_only_mention_a_publisher_or_a_licence_are_not_boilerplate():
    titles = ["World Health Organization guidelines on hand hygiene", "Copyright and open access", "Who gets measles?"]
    assert are_boilerplate(title_keys(pa.array(titles))).tolist() == [False] * 3


@pytest.mark.parametrize("layout", ["april-layout", "final-layout-a", "final-layout-b"])
def test_real_layouts_give_the_papers_that_their_metadata_lists(unpacked, layout):
    folder = unpacked("cord19-layouts") / layout
    present = {path.name.split(".")[0] for path in folder.rglob("*.json")}
    with (folder / "metadata.csv").open(newline="") as file:
        listed = [(row, {*row["sha"].split("; "), row["pmcid"]}) for row in csv.DictReader(file)]
    expected = {row["cord_uid"]: row["title"] for row, parses in listed if parses & present}
    corpus = ingest(folder)
    assert corpus.counts["parses"] == len(present)
    assert expected and expected.items() <= corpus.titles.items()


def test_real_twins_are_paired_without_metadata_and_never_wrongly(unpacked):
    layouts = unpacked("cord19-layouts")
    corpus = ingest(layouts / "flat-pdf-and-pmc")
    with (layouts / "metadata-head/metadata.csv").open(newline="") as file:
        pairs = [{*row["sha"].split("; "), row["pmcid"]} for row in csv.DictReader(file)]
    assert sum(bool(pair & corpus.titles.keys()) for pair in pairs) == 25  # every paper still has a node
    assert corpus.counts["papers"] <= 32


def test_a_sample_has_the_real_corpus_shape():
    lists = list(reference_lists(3000))
    citations = Counter(work for cited in lists for work in cited)
    assert 45 < citations.total() / 3000 < 55
    assert 0.75 < sum(count == 1 for count in citations.values()) / len(citations) < 0.85
    assert max(citations.values()) > 60
    assert len({title_key(title_of(work)) for work in citations}) == len(citations)


def test_full_size_sample_files_are_as_large_as_real_ones_and_overwrite_nothing(tmp_path):
    walkvec.write_sample(tmp_path, 40, full_size=True)
    assert 115_000 < sum(path.stat().st_size for path in tmp_path.rglob("*.json")) / 40 < 135_000
    with pytest.raises(OutputError):
        walkvec.write_sample(tmp_path, 1)


def write_dated_release(folder):
    years = {BATS: [2003, 1918, 2003, "n.d.", 20031, None], SPREAD: [1999] * 6, "Two years": [1990, 2000, *[None] * 4]}
    years["A paper without a date"] = [1970, 1940, 1960, 1950, None, None]
    for paper in range(6):
        entries = {title: {"title": title, "year": years[title][paper]} for title in years}
        entries["tie"] = {"title": " ferrets " if paper % 2 else " FERRETS ", "year": 1900 + paper}
        (folder / f"p{paper}.json").write_text(json.dumps({"paper_id": f"p{paper}", "bib_entries": entries}))
    (folder / "metadata.csv").write_text(
        f"sha,title,publish_time\np0,{SPREAD},2020-03-13\np1,,2008 Mar 4\np5,A paper without a date,\n"
    )
    return folder


def test_nodes_have_their_years_and_citations(tmp_path):
    facts = {node[0]: node[1:] for node in ingest(write_dated_release(tmp_path)).nodes}
    assert facts[work(BATS)] == (BATS, False, 2003, 6)
    assert facts[work("Two years")] == ("Two years", False, 2000, 6)
    assert facts[work("ferrets")] == ("ferrets", False, 1903, 6)
    assert facts["p0"] == (SPREAD, True, 2020, 5)
    assert facts["p1"] == (None, True, 2008, 0)
    assert facts["p2"] == (None, True, None, 0)
    assert facts["p5"] == ("A paper without a date", True, 1960, 5)


def test_the_rows_that_version_0_1_stored_for_an_id_are_merged(tmp_path):
    stored = [
        ("cited", None, False, 2021, 5),
        ("cited", SPREAD, True, 2020, None),
        ("uncited", None, True, None, None),
        ("undated", None, False, 1999, 2),
        ("undated", "Ferrets", True, None, None),
        ("work:1", BATS, None, 2003, 6),
    ]
    with EmbeddedBackend().queries(Location.at(tmp_path)) as queries:
        nodes = queries.from_arrow(pa.table(list(zip(*stored, strict=True)), schema=CORPUS_NODES))
        assert sorted(queries.collect(queries.sql(ONE_ROW_FOR_EACH_ID, nodes=nodes))) == [
            ("cited", SPREAD, True, 2020, 5),
            ("uncited", None, True, None, 0),
            ("undated", "Ferrets", True, 1999, 2),
            ("work:1", BATS, False, 2003, 6),
        ]


@given(st.lists(st.text() | st.text(st.characters(max_codepoint=127), max_size=400)))
@example(["", *("a" * length for length in (127, 128, 129, 256, 257)), "Straße ﬁ 박쥐"])
def test_a_column_of_titles_gets_the_keys_and_ids_that_each_would_alone(titles):
    keys = title_keys(pa.array(["sliced off", *titles], pa.string())[1:])
    assert keys.to_pylist() == [title_key(title) for title in titles]
    assert work_ids(keys).to_pylist() == [work(title) for title in titles]


@pytest.mark.parametrize(
    ("content", "message"), [('{"papers": 3}', "holds no CORD-19 parse"), ('{"paper_id": "a"}', "a titled reference")]
)
def test_a_release_without_references_is_refused(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        ingest(tmp_path)
