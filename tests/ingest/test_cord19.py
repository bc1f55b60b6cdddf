import csv
import json
import tarfile
from collections import Counter

import pytest

import embedding_lib as walkvec
from embedding_lib.ingest.cord19.titles import are_boilerplate, work_id
from embedding_lib.ingest.sample import reference_lists
from embedding_lib.ingest.sample_titles import title_of
from embedding_lib.ingest.title_keys import title_key
from embedding_lib.messages.errors import InputError, OutputError
from tests.support import rows

SPREAD = "How a virus spreads among urban bats"
BATS = "Bats of the Rhône valley"
SHARED_LIST = [f"Finding number {n} about ferrets" for n in range(12)]


def work(title):
    return work_id(title_key(title))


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


def ingest(spark, source, output, **settings):
    stage = walkvec.run(source, output, {"input": settings}, spark=spark, until="ingest")["ingest"]
    nodes = [node for node in rows(stage.location / "nodes") if node["paper"] is not False]
    titles = {node["id"]: node["title"] for node in nodes}
    assert len(titles) == len(nodes)
    return titles, sorted((edge["src"], edge["dst"]) for edge in rows(stage.location / "edges")), stage.counts


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def corpus(spark, release, tmp_path_factory):
    return ingest(spark, release, tmp_path_factory.mktemp("out"))


def cited_by(corpus, paper):
    return {target for source, target in corpus[1] if source == paper and target != paper}


def test_a_listed_paper_is_one_node_with_metadatas_id_and_title_and_its_fuller_list(corpus):
    assert corpus[0]["uid1"] == SPREAD
    assert not {"a1", "a2", "PMC1", "uid9"} & corpus[0].keys()
    assert cited_by(corpus, "uid1") == {work(BATS), work("박쥐의 생태")}


def test_unlisted_pdf_and_pmc_parses_of_one_paper_are_one_node(corpus):
    assert "f" not in corpus[0]
    assert len(cited_by(corpus, "PMC2")) == 12


def test_papers_with_junk_or_no_titles_stay_distinct(corpus):
    assert [corpus[0][paper] for paper in "cde"] == [None, None, None]
    assert cited_by(corpus, "d") == {work(BATS)}


def test_spellings_are_one_work_under_the_commonest(corpus):
    assert corpus[0][work("bats of the rhone valley")] == BATS
    assert {"박쥐의 생태", "박쥐의 분포"} <= set(corpus[0].values())


def test_a_reference_to_a_paper_is_that_paper_and_repeats_and_own_titles_are_dropped(corpus):
    assert [target for source, target in corpus[1] if source == "b"] == ["uid1", work(BATS)]


def test_what_was_dropped_is_counted(corpus):
    reasons = ("untitled", "boilerplate", "repeated", "own_title")
    assert [corpus[2][f"{reason}_references"] for reason in reasons] == [2, 3, 1, 1]


def test_an_archive_within_an_archive_gives_the_same_graph(spark, release, corpus, tmp_path):
    with tarfile.open(tmp_path / "document_parses.tar.gz", "w:gz") as inner:
        inner.add(release / "document_parses", "document_parses")
    with tarfile.open(tmp_path / "release.tar.gz", "w:gz") as outer:
        outer.add(tmp_path / "document_parses.tar.gz", "./2022-06-02/document_parses.tar.gz")
        outer.add(release / "metadata.csv", "./2022-06-02/metadata.csv")
    assert ingest(spark, tmp_path / "release.tar.gz", tmp_path / "out") == corpus


@pytest.mark.parametrize(("mode", "kept"), [("gz", -6), ("gz", 300), ("", 4096)])
def test_a_cut_archive_stops_the_run(spark, release, tmp_path, mode, kept):
    archive = tmp_path / f"release.tar.{mode}".rstrip(".")
    with tarfile.open(archive, f"w:{mode}", format=tarfile.GNU_FORMAT) as file:
        file.add(release, "release")
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated or damaged"):
        ingest(spark, archive, tmp_path / "out")


def test_a_broken_file_stops_the_run_unless_its_share_is_allowed(spark, tmp_path, caplog):
    for paper in "abc":
        write_parse(tmp_path / "in", paper, paper, [BATS])
    (tmp_path / "in/cut.json").write_text('{"paper_id": "x", "bib_ent')
    for share in (0, 0.2):
        with pytest.raises(InputError, match=r"cut\.json is truncated.*input\.max_skipped"):
            ingest(spark, tmp_path / "in", tmp_path / "out", max_skipped=share)
    assert ingest(spark, tmp_path / "in", tmp_path / "out", max_skipped=0.25)[2]["skipped_files"] == 1
    assert "cut.json" in caplog.text


@pytest.mark.parametrize(("a", "b"), [("がん", "かん"), ("काम", "कम"), ("H1N1", "H1N2"), ("α chain", "β chain")])
def test_different_titles_keep_different_keys(a, b):
    assert title_key(a) != title_key(b)


def test_works_that_only_mention_a_publisher_or_a_licence_are_not_boilerplate():
    titles = ["World Health Organization guidelines on hand hygiene", "Copyright and open access", "Who gets measles?"]
    assert are_boilerplate([title_key(title) for title in titles]) == [False] * 3


@pytest.mark.parametrize("layout", ["april-layout", "final-layout-a", "final-layout-b"])
def test_real_layouts_give_the_papers_that_their_metadata_lists(spark, unpacked, tmp_path, layout):
    folder = unpacked("cord19-layouts") / layout
    present = {path.name.split(".")[0] for path in folder.rglob("*.json")}
    with (folder / "metadata.csv").open(newline="") as file:
        listed = [(row, {*row["sha"].split("; "), row["pmcid"]}) for row in csv.DictReader(file)]
    expected = {row["cord_uid"]: row["title"] for row, parses in listed if parses & present}
    titles, _, counts = ingest(spark, folder, tmp_path)
    assert counts["parses"] == len(present)
    assert expected and expected.items() <= titles.items()


def test_real_twins_are_paired_without_metadata_and_never_wrongly(spark, unpacked, tmp_path):
    layouts = unpacked("cord19-layouts")
    titles, _, counts = ingest(spark, layouts / "flat-pdf-and-pmc", tmp_path)
    with (layouts / "metadata-head/metadata.csv").open(newline="") as file:
        pairs = [{*row["sha"].split("; "), row["pmcid"]} for row in csv.DictReader(file)]
    assert sum(bool(pair & titles.keys()) for pair in pairs) == 25  # every paper still has a node
    assert counts["papers"] <= 32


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


def test_years_and_citations_reach_the_graph(spark, tmp_path):
    (tmp_path / "in").mkdir()
    for paper, year in enumerate([2003, 1918, 2003, "n.d.", 20031, None]):
        entries = {"B0": {"title": BATS, "year": year}, "B1": {"title": SPREAD, "year": 1999}}
        (tmp_path / f"in/p{paper}.json").write_text(json.dumps({"paper_id": f"p{paper}", "bib_entries": entries}))
    (tmp_path / "in/metadata.csv").write_text(f"sha,title,publish_time\np0,{SPREAD},2020-03-13\np1,,2008 Mar 4\n")
    graph = walkvec.run(tmp_path / "in", tmp_path / "out", spark=spark, until="graph")["graph"]
    facts = {node["id"]: (node["paper"], node["year"], node["citations"]) for node in rows(graph.location / "nodes")}
    assert [facts[node] for node in (work(BATS), "p0", "p1", "p2")] == [
        (False, 2003, 6),
        (True, 2020, 5),
        (True, 2008, 0),
        (True, None, 0),
    ]
