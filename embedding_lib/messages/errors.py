"""Failures that are reported as one message, without a traceback."""


class WalkvecError(Exception):
    """A run that cannot go on, for a known reason."""

    exit_code = 1


class UserError(WalkvecError):
    """Something the caller can put right."""

    exit_code = 2


class SettingsError(UserError):
    """A setting is unknown, out of range or at odds with another."""


class InputError(UserError):
    """The input is missing, malformed or ambiguous."""


class OutputError(UserError):
    """OUTPUT is not ours to write, or lacks what the command needs."""


class LimitError(UserError):
    """The job is past a stated limit."""


class SetupError(UserError):
    """Java, a JAR or a storage driver is missing."""


class AccessError(UserError):
    """A store refuses us: no such bucket, no credentials or no permission."""


class QueryError(UserError):
    """A query names no node, several nodes, or a node without a vector."""


class DamagedStageError(WalkvecError):
    """A stored file does not hold what was written to it."""


class DivergedError(WalkvecError):
    def __str__(self) -> str:
        return "Training gave vectors that are not finite, so nothing was published. Lower train.learning_rate."


class StorageError(WalkvecError):
    """A store is unreachable, or a disk is full."""


class SparkError(WalkvecError):
    """A Spark job failed, after its own retries."""


class GateError(WalkvecError):
    """The run did not pass a check that guards the published embeddings."""


class DamagedEmbeddingsError(OutputError):
    def __init__(self, file: str, command: str) -> None:
        super().__init__(file, command)

    def __str__(self) -> str:
        file, command = self.args
        remedy = "`walkvec train OUTPUT`" if command == "run" else f"the same `walkvec {command}` command"
        return f"{file} is damaged. Run {remedy} to write it again."
