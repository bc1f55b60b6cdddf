"""Numba functions over plain arrays. No Spark, no I/O."""
