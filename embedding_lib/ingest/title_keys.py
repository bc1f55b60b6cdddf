"""When two spellings are the same title, for ingest and for queries alike."""

import re
import unicodedata

_ASCII_LOWER = bytes(range(256)).lower()
_ASCII_NOISE = bytes(code for code in range(128) if not chr(code).isalnum())


class _Letters(dict[int, str]):
    """A `str.translate` table that keeps letters and digits, and the marks that other scripts spell with."""

    def __missing__(self, code: int) -> str:
        is_accent = 0x300 <= code <= 0x36F
        self[code] = chr(code) if unicodedata.category(chr(code))[0] in "LNM" and not is_accent else ""
        return self[code]


_LETTERS = _Letters()
_NOT_ASCII = re.compile("[^\0-\x7f]+")


def _fold(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", match[0]).casefold()).translate(_LETTERS)


def title_key(title: str) -> bytes:
    """The title without case, accents, punctuation or spaces, in UTF-8. Empty if it holds no letter or digit."""
    plain = title if title.isascii() else _NOT_ASCII.sub(_fold, title)
    return plain.encode().translate(_ASCII_LOWER, _ASCII_NOISE)
