"""The backend for one machine: threads for tasks, DuckDB for queries, and no JVM."""
