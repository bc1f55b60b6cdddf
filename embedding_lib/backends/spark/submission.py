"""Whether spark-submit started this process."""

import os


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_yarn_driver() -> bool:
    """YARN fails an application whose driver makes no SparkContext, even one with nothing to do."""
    return is_submitted() and "SPARK_YARN_STAGING_DIR" in os.environ
