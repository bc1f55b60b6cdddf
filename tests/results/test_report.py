"""The report, in a real browser."""

import csv
import shutil
from contextlib import contextmanager

import networkx as nx
import numpy as np
import pytest

import embedding_lib as walkvec
from embedding_lib.results.report import charts
from tests.conftest import unavailable
from tests.support import command, write_edges

MARKUP = '</script><img src=x onerror="window.obeyed=1"><a href="x.html">link</a> <b>&amp;</b> \x1b[2J'
CLUB = nx.karate_club_graph()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        unavailable("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, file):
    page, problems, requests = browser.new_context(offline=True).new_page(), [], []
    page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"file://{file}")
    yield page
    assert (problems, requests) == ([], [f"file://{file}"])


def lit_points(page):
    return page.evaluate("[...document.querySelectorAll('#map .point')].filter(p => p.style.opacity > 0.5).length")


def test_a_small_graph_is_drawn_beside_its_embedding_and_markup_stays_text(browser, tmp_path):
    with (tmp_path / "nodes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "title"), *((node, f"Member {node}") for node in range(33)), (33, MARKUP)])
    labels = write_edges(
        tmp_path / "labels.tsv", [("node", "label"), *((n, f"<i>{club}") for n, club in CLUB.nodes("club"))]
    )
    source = write_edges(tmp_path / "<u>club.tsv", [*CLUB.edges, (0, 0), (1, 0)])
    walkvec.run(source, tmp_path / "out", {"input.nodes": tmp_path / "nodes.csv"})
    scores = walkvec.evaluate(tmp_path / "out", labels, train_shares=[0.5])
    assert command("report", tmp_path / "out", "--labels", labels).returncode == 0
    shown = command("similar", tmp_path / "out", "32", "--top", 40).stdout
    assert "<b>&amp;</b> \\x1b[2J" in shown and "\x1b" not in shown

    with opened(browser, tmp_path / "out/report.html") as page:
        assert page.inner_text("h1") == "Embeddings of <u>club.tsv"
        assert page.locator("#graph .point").count() == page.locator("#map .point").count() == 34
        assert page.locator("#graph .js-line").count() == CLUB.number_of_edges()
        assert sorted(page.locator("#legend li").all_inner_texts()) == ["<i>Mr. Hi", "<i>Officer"]
        assert f"{scores['classification'][0]['micro_f1']:.4f}" in page.inner_text("#scores")
        assert page.locator("#dropped .number").all_inner_texts() == ["1", "1"]

        page.fill("#search", "ONERROR link")
        assert page.locator("#found li").all_text_contents() == [MARKUP] and lit_points(page) == 1
        page.evaluate("Plotly.Fx.hover('map', [{curveNumber: 1, pointNumber: map.ids.indexOf('33')}])")
        assert "<b>&amp;</b>" in page.text_content("#map .hovertext")
        assert page.locator("main img, main a[href], main u, main script").count() == 0
        assert page.evaluate("window.obeyed") is None


def test_a_corpus_has_a_map_that_can_be_searched_and_every_chart(browser, tmp_path):
    walkvec.write_sample(tmp_path / "corpus", 25)
    stages = walkvec.run(tmp_path / "corpus", tmp_path / "out", walkvec.read_changes("conf/cord19.toml"))
    with opened(browser, walkvec.report(tmp_path / "out", node="p0000003")) as page:
        points = stages["train"].counts["trained"]
        assert lit_points(page) == points and page.locator("#graph").count() == 0
        assert all(
            page.locator(f"#{chart} .point").count() > 3 for chart in ("degrees", "visits", "loss", "neighbourhood")
        )
        loss = page.evaluate("figures.loss.data[0].y")
        assert loss[-1] < 0.7 * loss[0]
        assert f"{stages['graph'].counts['dropped']:,}\tedges\tpruned: not among a source's 25" in page.inner_text(
            "#dropped"
        )

        embeddings = walkvec.open_embeddings(tmp_path / "out")
        titles = embeddings.titles.filter(embeddings.origins == 0).to_pylist()
        page.fill("#search", "Influenza")
        assert 0 < lit_points(page) == sum("influenza" in title.lower() for title in titles) < points
        page.fill("#search", "")
        assert lit_points(page) == points


def test_a_distribution_gives_the_nodes_for_each_value():
    values = np.repeat(np.arange(2000), np.r_[7, 10**6 // np.arange(1, 2000) ** 2])
    trace = charts.distribution({"degree": values}, "degree")["data"][0]
    assert (trace["x"][:3], trace["y"][:3]) == ([1, 2, 3.5], [10**6, 250_000, (111_111 + 62_500) / 2])
    assert np.polyfit(np.log(trace["x"]), np.log(trace["y"]), 1)[0] == pytest.approx(-2, abs=0.05)
