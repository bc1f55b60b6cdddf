"""The driver's JVM: starting one, and the room that it leaves for training when spark-submit has started it."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import psutil

from embedding_lib.backends.machine import Resources, machine_resources, total_memory
from embedding_lib.backends.spark import jars
from embedding_lib.backends.spark.submission import is_submitted
from embedding_lib.messages.errors import SetupError
from embedding_lib.settings.sections import SparkSettings

# Without the last two, the JVM collects the whole heap again and again while Spark's classes load and the heap grows.
_JAVA_OPTIONS = "-XX:+UseParallelGC -XX:MetaspaceSize=256m -XX:InitialRAMPercentage=10"
_WRONG_JAVA = re.compile(r"UnsupportedClassVersion|Unrecognized option: --add|Unknown module|Module \S+ not found")
_BOILERPLATE = (
    "\t",
    "Error: Could not create the Java Virtual Machine",
    "Error: A fatal exception",
    "Error occurred during",
)
_NO_MEMORY = re.compile(
    r"Could not (reserve|allocate)|insufficient memory|Cannot allocate memory|OutOfMemoryError|heap size|Too small"
)


def launch_jvm(settings: SparkSettings, wanted: dict[str, str]) -> Any:
    """Start the JVM with the JARs in `wanted`, a heap that fits the machine, and its chatter kept off the terminal."""
    from pyspark import SparkConf
    from pyspark.java_gateway import launch_gateway

    home = os.environ.get("JAVA_HOME")
    if not shutil.which(str(Path(home, "bin", "java")) if home else "java"):
        where = f"JAVA_HOME ({home}) holds no Java" if home else "Java was not found"
        raise SetupError(
            f"{where}. Spark needs Java 17: install it, or point JAVA_HOME at it. "
            "Or set backend=embedded, which runs on this machine without Java."
        )
    conf = SparkConf(loadDefaults=False)
    if settings.memory or not jars.is_configured("spark.driver.memory", "--driver-memory"):
        conf.set("spark.driver.memory", settings.memory or f"{max(1024, total_memory() // 3 >> 20)}m")
    if not jars.is_configured("spark.driver.defaultJavaOptions"):
        conf.set("spark.driver.defaultJavaOptions", _JAVA_OPTIONS)
    conf.set("spark.ui.showConsoleProgress", "false")
    conf.setAll(list(wanted.items()))
    if "spark.jars.packages" in wanted and not jars.is_configured("spark.jars.ivy") and not _home_is_writable():
        conf.set("spark.jars.ivy", tempfile.mkdtemp(prefix="walkvec-jars-"))
    with tempfile.TemporaryFile("w+", errors="replace") as chatter:
        try:
            return launch_gateway(conf, {"stdout": chatter, "stderr": chatter})
        except RuntimeError:
            chatter.seek(0)
            raise SetupError(_why_no_jvm(chatter.read(), wanted)) from None


def driver_resources() -> Resources:
    """Under spark-submit the JVM stays while we train, and in cluster mode both share the driver's container."""
    room = machine_resources()
    if not is_submitted():
        return room
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()
    conf: Any = SparkConf()
    if conf.get("spark.submit.deployMode") == "cluster" or conf.get("spark.kubernetes.submitInDriver") == "true":
        heap, overhead = container_bytes(conf, "driver")
        cores = int(conf.get("spark.driver.cores", "1"))
        room = Resources(min(room.cores, cores), min(room.memory, heap + overhead))
    return Resources(room.cores, room.memory - int(psutil.Process().parent().memory_info().rss))


def container_bytes(conf: Any, role: str) -> tuple[int, int]:
    """The heap and the overhead that Spark asks for, for the "driver" or an "executor"."""
    heap = size_setting(conf, f"spark.{role}.memory", 1 << 30)
    factor = float(
        conf.get(f"spark.{role}.memoryOverheadFactor", "0.4" if "k8s:" in conf.get("spark.master") else "0.1")
    )
    return heap, size_setting(conf, f"spark.{role}.memoryOverhead", max(384, int((heap >> 20) * factor)) << 20)


def size_setting(conf: Any, key: str, default: int) -> int:
    """In bytes. A bare number is megabytes."""
    text = conf.get(key, str(default >> 20))
    return int(conf._jconf.getSizeAsBytes("", f"{text}m" if text.isdecimal() else text))


def _home_is_writable() -> bool:
    """Java takes the home folder from the list of users, not from HOME."""
    import pwd  # which Windows lacks

    try:
        return os.access(pwd.getpwuid(os.getuid()).pw_dir, os.W_OK)
    except KeyError:
        return False


def _why_no_jvm(chatter: str, wanted: dict[str, str]) -> str:
    if "unresolved dependency" in chatter and (packages := wanted.get("spark.jars.packages")):
        advice = jars.graphframes_advice() if "graphframes" in packages else "Put its JARs in Spark's jars folder."
        return f"Could not download {packages}. {advice}"
    lines = [line.strip() for line in chatter.splitlines() if line.strip() and not line.startswith(_BOILERPLATE)]
    if short := [line for line in lines if _NO_MEMORY.search(line)]:
        return (
            f"Spark's JVM could not get its memory: {short[0].strip('# .')}. "
            "Set spark.memory to what this machine can give, such as 2g, or set backend=embedded."
        )
    advice = " (it needs Java 17 or 21)" if _WRONG_JAVA.search(chatter) else ""
    return f"Spark did not start{advice}: {' '.join(lines[-2:])}"
