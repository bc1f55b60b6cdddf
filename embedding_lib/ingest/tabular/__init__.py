"""The one reader of tables that users bring: edges, nodes, labels and metadata, delimited or Parquet."""
