"""Reading the nodes of an ingest stage that version 0.1.0 stored. They have several rows for a cited paper."""

# A paper's own year goes before the one that references give it.
ONE_ROW_FOR_EACH_ID = """
    SELECT
        id,
        min(title) AS title,
        coalesce(max(paper), false) AS paper,
        coalesce(max(CASE WHEN paper THEN year END), max(year)) AS year,
        coalesce(max(citations), 0) AS citations
    FROM {nodes}
    GROUP BY id
"""
