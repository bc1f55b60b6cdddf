"""A Spark standalone cluster on 127.0.0.1, from pyspark's own spark-class."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from pyspark.find_spark_home import _find_spark_home

Found = TypeVar("Found")

_INHERITED = ("PATH", "JAVA_HOME", "OPENBLAS_CORETYPE")  # the last makes BLAS act as on another type of processor


class Standalone(NamedTuple):
    master: str
    workers: list[int]  # process ids


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for(condition: Callable[[], Found], what: str, seconds: float = 180) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen in {seconds} s")
        time.sleep(0.05)
    return found


@contextmanager
def running(
    command: Sequence[object], log: Path, environment: Mapping[str, str]
) -> "Iterator[subprocess.Popen[bytes]]":
    """A process that is killed afterwards, with all that it has started."""
    with log.open("wb") as output:
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words, stdout=output, stderr=output, env=environment, cwd=log.parent, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def standalone(folder: Path, workers: int) -> Iterator[Standalone]:
    """Each worker has one core. They inherit neither credentials nor a Python path."""
    home, port, log = _find_spark_home(), free_port(), folder / "master.log"
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "SPARK_HOME": home,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    master = f"spark://127.0.0.1:{port}"
    with ExitStack() as processes:

        def start(name: str, log: Path, *arguments: object) -> int:
            command = [Path(home, "bin/spark-class"), f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1"]
            return processes.enter_context(running([*command, "--webui-port", 0, *arguments], log, environment)).pid

        start("master.Master", log, "--port", port)
        wait_for(lambda: "ALIVE" in log.read_text(), "the master's start")
        started = [
            start("worker.Worker", folder / f"{n}.log", "--cores", 1, "--memory", "4g", "-d", folder / f"{n}", master)
            for n in range(workers)
        ]
        wait_for(lambda: log.read_text().count("Registering worker") >= workers, "the workers' start")
        yield Standalone(master, started)
