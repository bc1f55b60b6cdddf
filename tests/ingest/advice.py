"""Following the advice of a stop."""

import re
import shlex

from embedding_lib.settings.files import read_changes


def offered(message):
    """The changes of each reading that a message offers, in its order."""
    options = re.findall(r"(?:--set (?:\S*'[^']*'|[^\s,]*[^\s,.]) ?)+|(?<=[Ss]et )input\.format=\w+", message)
    return [read_changes(None, [word for word in shlex.split(each) if word != "--set"]) for each in options]


def of_input(changes):
    return {key.removeprefix("input."): value for key, value in changes.items()}
