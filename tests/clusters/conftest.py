import os
import shutil
import uuid

import fsspec
import pytest

from tests.clusters.servers import PACKED, Store, standalone
from tests.conftest import unavailable
from tests.support import ROOT


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    program = shutil.which("weed", path=f"{ROOT}/build/tools/bin{os.pathsep}{os.environ['PATH']}")
    if not program:
        unavailable("needs SeaweedFS: `make tools`")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        with Store(program, tmp_path_factory.mktemp("store")) as server:
            for name, value in server.environment.items():
                patch.setenv(name, value)
            yield server.start()
    fsspec.get_filesystem_class("s3").clear_instance_cache()


@pytest.fixture
def prefix(store):
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def cluster(java, tmp_path_factory):
    if not PACKED.exists():
        unavailable("needs the packed environment: `make dist`")
    folder = tmp_path_factory.mktemp("cluster")
    with standalone(folder, workers=2) as started:
        yield started, folder
    shutil.rmtree(folder, ignore_errors=True)  # each application leaves gigabytes of JARs
