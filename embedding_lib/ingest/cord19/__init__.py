"""The CORD-19 corpus, in any of its released layouts."""
