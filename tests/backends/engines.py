"""A backend of either kind, for tests that call it directly."""

import pytest

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.backends.machine import Resources
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.settings.sections import SparkSettings

on_both = pytest.mark.parametrize("name", ["embedded", "spark"])


def embedded():
    return EmbeddedBackend(Resources(2, 4 << 30))


def on_spark(session):
    return SparkBackend(SparkSettings(), session=session)


def backend_named(name, request):
    return embedded() if name == "embedded" else on_spark(request.getfixturevalue("spark"))
