"""Vectors for sets of nodes, and for the graphs of a collection."""
