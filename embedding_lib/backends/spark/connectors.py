"""Making Spark see the store that fsspec sees: its Hadoop connector, and its executors' Python."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from embedding_lib.backends.spark import jars
from embedding_lib.messages.errors import SetupError
from embedding_lib.store.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_NOT_CHOSEN = re.compile(r"core-default\.xml|Set by Spark (to default values|on .* from AWS_\w+)")
_KEYS = {"access.key": "AWS_ACCESS_KEY_ID", "secret.key": "AWS_SECRET_ACCESS_KEY", "session.token": "AWS_SESSION_TOKEN"}
_LASTING_CREDENTIALS = ("env", "shared-credentials-file", "config-file")
_SDK_CHAINS = (
    "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider",
    "com.amazonaws.auth.DefaultAWSCredentialsProviderChain",
)


class S3Settings(NamedTuple):
    """What the environment and the AWS profile say. `keys` is empty where each machine has a role of its own."""

    endpoint: str | None
    region: str | None
    keys: dict[str, str]  # by environment variable

    @classmethod
    def of(cls, location: Location) -> "S3Settings":
        from botocore.session import Session

        client, found = location.fs.s3.meta, Session().get_credentials()
        standard = re.fullmatch(r"https://s3[.-]?[\w-]*\.amazonaws\.com(\.cn)?", client.endpoint_url)
        lasting = found.get_frozen_credentials() if found and found.method in _LASTING_CREDENTIALS else ()
        return cls(
            None if standard else client.endpoint_url,
            None
            if standard and client.region_name == "aws-global"
            else client.region_name.replace("aws-global", "us-east-1"),
            {name: value for name, value in zip(_KEYS.values(), lasting, strict=False) if value},
        )

    @property
    def environment(self) -> dict[str, str]:
        named = {"AWS_ENDPOINT_URL_S3": self.endpoint, "AWS_DEFAULT_REGION": self.region, **self.keys}
        return {name: value for name, value in named.items() if value}


def _hadoop(spark: "SparkSession") -> Any:
    assert spark._jsc is not None
    return spark._jsc.hadoopConfiguration()


def hadoop_url(spark: "SparkSession", location: Location) -> str:
    """The name that Spark knows it by. A bare path would mean HDFS on many clusters."""
    if location.is_local:
        return f"file:{location.url}"
    if location.scheme == "s3" and not _hadoop(spark).get("fs.s3.impl"):  # a platform may have its own, as EMR does
        return location.url.replace("s3://", "s3a://", 1)
    return location.url


def connect(spark: "SparkSession", folder: Location) -> None:
    """Check that Spark has a connector for this folder, and give S3A the settings that nobody else has given it."""
    from py4j.protocol import Py4JJavaError

    scheme, hadoop = hadoop_url(spark, folder).partition(":")[0], _hadoop(spark)
    try:
        assert spark._jvm is not None
        spark._jvm.org.apache.hadoop.fs.FileSystem.getFileSystemClass(scheme, hadoop)
    except Py4JJavaError:
        raise SetupError(f"Spark has no connector for {scheme}://. {jars.connector_advice(scheme)}") from None
    if scheme != "s3a":
        return
    settings, bucket = S3Settings.of(folder), f"fs.s3a.bucket.{folder.path.partition('/')[0]}."
    providers = ["org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider"] * ("AWS_SESSION_TOKEN" in settings.keys)
    providers += ["org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"] * bool(settings.keys)
    providers = providers or [chain for chain in _SDK_CHAINS if jars.has_classes(spark, chain)][:1]
    groups: list[dict[str, str | None]] = [
        {"endpoint": settings.endpoint},
        {"path.style.access": settings.endpoint and "true"},
        {"endpoint.region": settings.region},
        {"aws.credentials.provider": ",".join(providers)}
        | {key: settings.keys.get(name) for key, name in _KEYS.items()},
    ]
    for group in groups:
        sources = [hadoop.getPropertySources(prefix + key) for prefix in ("fs.s3a.", bucket) for key in group]
        if all(not source or source[0] == "walkvec" or _NOT_CHOSEN.search(source[0]) for source in sources):
            for key, value in group.items():
                if value:  # in the JVM's memory only: a session's own settings end up on command lines
                    hadoop.set(bucket + key, value, "walkvec")


def hadoop_sees(spark: "SparkSession", file: Location) -> bool:
    assert spark._jvm is not None
    path = spark._jvm.org.apache.hadoop.fs.Path(hadoop_url(spark, file))
    return bool(path.getFileSystem(_hadoop(spark)).exists(path))
