"""The walk stage: Parquet shards of random walks, written by the executors."""
