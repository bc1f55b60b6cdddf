"""From references and papers to edges and nodes."""

import pyarrow as pa

from embedding_lib.backends.protocol import Queries, Table
from embedding_lib.ingest.cord19.papers import Paper, papers_by_work

_PAPERS = pa.schema([("parse", pa.int64()), ("id", pa.string()), ("title", pa.string()), ("year", pa.int32())])
_NAMED = pa.schema([("work", pa.string()), ("id", pa.string())])

# A reference that names a paper of the corpus points at that paper, which has a title of its own.
_CITATIONS = """
    SELECT
        citing.id AS src,
        coalesce(cited.id, refs.work) AS dst,
        CASE WHEN cited.id IS NULL THEN refs.spelling END AS spelling,
        refs.year
    FROM {references} AS refs
    INNER JOIN {papers} AS citing ON refs.parse = citing.parse
    LEFT JOIN {named} AS cited ON refs.work = cited.work
"""

_EDGES = "SELECT src, dst, CAST(NULL AS DOUBLE) AS weight FROM {citations}"

# Each cited id under its commonest spelling, with the median year given for that spelling, or the later of two.
_CITED = """
    WITH spellings AS (
        SELECT dst AS id, spelling, count(*) AS uses, percentile_disc(0.5) WITHIN GROUP (ORDER BY year DESC) AS year
        FROM {citations}
        WHERE src <> dst
        GROUP BY dst, spelling
    ), ranked AS (
        SELECT
            id,
            spelling,
            year,
            sum(uses) OVER (PARTITION BY id) AS citations,
            row_number() OVER (PARTITION BY id ORDER BY uses DESC, spelling DESC) AS place
        FROM spellings
    )
    SELECT id, spelling, year, citations FROM ranked WHERE place = 1
"""

# A paper's own year goes before the one that references give it.
_NODES = """
    WITH own AS (SELECT id, min(title) AS title, max(year) AS year FROM {papers} GROUP BY id)
    SELECT
        coalesce(own.id, cited.id) AS id,
        coalesce(own.title, trim(cited.spelling)) AS title,
        own.id IS NOT NULL AS paper,
        CAST(coalesce(own.year, cited.year) AS INT) AS year,
        CAST(coalesce(cited.citations, 0) AS INT) AS citations
    FROM {cited} AS cited
    FULL JOIN own ON cited.id = own.id
"""


def citation_graph(queries: Queries, references: Table, papers: list[Paper]) -> tuple[Table, Table]:
    """The edges, and one row of (id, title, paper, year, citations) for each paper and each cited work."""
    rows = [{"parse": paper.parse.number, "id": paper.id, "title": paper.title, "year": paper.year} for paper in papers]
    paper_table = queries.from_arrow(pa.Table.from_pylist(rows, _PAPERS))
    by_work = papers_by_work(papers)
    named = queries.from_arrow(pa.table([list(by_work), list(by_work.values())], _NAMED))
    citations = queries.sql(_CITATIONS, references=references, papers=paper_table, named=named)
    edges = queries.sql(_EDGES, citations=citations)
    cited = queries.sql(_CITED, citations=citations)
    nodes = queries.sql(_NODES, cited=cited, papers=paper_table)
    return edges, nodes
