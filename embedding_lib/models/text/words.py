"""Cutting text into words."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

# These scripts put no spaces between words, so each character counts as one, and n-grams stand in for longer words.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]\p{M}*)"
_INVISIBLE = "[\xad\u200c\u200d\u2060\ufe0f]"  # soft hyphens and joiners lie inside words


def spaced_words(texts: pa.ChunkedArray) -> list[str]:
    """Each text as its words without case, with spaces between them. A word is a run of letters, marks and digits."""
    spaced: list[str] = []
    for first in range(0, len(texts), 1 << 14):
        plain = [
            unicodedata.normalize("NFKC", text or "").casefold()
            for text in texts[first : first + (1 << 14)].to_pylist()
        ]
        words = pa.array(plain, pa.large_string())
        for pattern, replacement in ((_INVISIBLE, ""), (_UNSPACED, r" \1 "), (r"[^\p{L}\p{M}\p{N} ]+", " ")):
            words = pc.replace_substring_regex(words, pattern, replacement)
        spaced += words.to_pylist()
    return spaced
