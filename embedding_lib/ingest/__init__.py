"""CORD-19 and edge files to tables of raw nodes and edges."""
