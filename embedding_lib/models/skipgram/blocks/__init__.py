"""The Spark engine: skip-gram on a model that is cut into blocks, of which a task holds only a few."""
