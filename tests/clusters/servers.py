"""A real S3 server, and spark-submit to a real cluster. Nothing here knows any address but 127.0.0.1."""

import json
import os
import socket
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import s3fs
from pyspark.find_spark_home import _find_spark_home

from tests.support import ROOT, running, wait_for

KEY, READER, SECRET = "WRITERKEY0123456", "READERKEY0123456", "s3cret-for-tests-0123456789"
PACKED = ROOT / "dist/environment.tar.gz"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Store(ExitStack):
    """SeaweedFS with one bucket. It can be stopped and started again, on the same ports and data."""

    def __init__(self, program, folder):
        super().__init__()
        self._folder = folder
        ports = {
            f"{part}.port{grpc}": free_port() for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
        }
        self._port = ports["s3.port"]
        users = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
            for key, actions in ((KEY, ["Admin", "Read", "Write", "List"]), (READER, ["Read", "List"]))
        ]
        (folder / "users.json").write_text(json.dumps({"identities": users}))
        self._command = [
            *(program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3", f"-s3.config={folder}/users.json", "-s3.port.iceberg=0", "-master.raftHashicorp=false"),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=100MiB"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "eu-west-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        where = {"endpoint_url": self.environment["AWS_ENDPOINT_URL"], "client_kwargs": {"region_name": "eu-west-1"}}
        self.fs = s3fs.S3FileSystem(key=KEY, secret=SECRET, use_listings_cache=False, **where)

    def start(self):
        self.enter_context(running(self._command, self._folder / "log", {"PATH": os.environ["PATH"]}))
        wait_for(self._listens, "the store's start")
        if not self.fs.exists("bucket"):
            self.fs.mkdir("bucket")
        self.fs.pipe_file("bucket/ready", b"ready" * 1000)
        return self

    def _listens(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0


class Standalone(NamedTuple):
    master: str
    workers: list[int]  # process ids


@contextmanager
def standalone(folder, workers):
    """A master, and workers of one core. They inherit neither credentials nor a Python path."""
    home, port, log = _find_spark_home(), free_port(), folder / "master.log"
    environment = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ} | {
        "SPARK_HOME": home,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    master = f"spark://127.0.0.1:{port}"
    with ExitStack() as processes:

        def start(name, log, *arguments):
            program = [Path(home, "bin/spark-class"), f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1"]
            return processes.enter_context(running([*program, "--webui-port", 0, *arguments], log, environment)).pid

        start("master.Master", log, "--port", port)
        wait_for(lambda: "ALIVE" in log.read_text(), "the master's start")
        started = [
            start("worker.Worker", folder / f"{n}.log", "--cores", 1, "--memory", "4g", "-d", folder / f"{n}", master)
            for n in range(workers)
        ]
        wait_for(lambda: log.read_text().count("Registering worker") >= workers, "the workers' start")
        yield Standalone(master, started)


def submit(cluster, *options):
    """spark-submit as docs/clusters.md gives it: the executors have only the packed environment."""
    settings = {
        "spark.pyspark.driver.python": sys.executable,
        "spark.pyspark.python": "./environment/bin/python",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
    }
    given = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    return ["spark-submit", "--master", cluster.master, "--archives", f"{PACKED}#environment", *given, *options]
