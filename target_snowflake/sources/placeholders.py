"""Placeholders for what taps write but JSON parsers refuse: NaN, Infinity, and half of a surrogate pair.

Each is swapped for valid JSON that holds a random mark, so that its line can be decoded in bulk with the others.
Any code that takes text out of such a line has to swap it back.
"""

import re
import secrets

MARK = f"{secrets.randbelow(10**24):024}"
HALF_CHARACTER = f"<{MARK}>"

_HALF = re.compile(f"{HALF_CHARACTER}([0-9a-fA-F]{{4}})")
_WORDS = {"NaN": f"0.{MARK}1", "Infinity": f"0.{MARK}2"}
_ENCODED_WORDS = {word.encode(): number.encode() for word, number in _WORDS.items()}
_STRING_OR_WORD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?<![\w.+])(?:NaN|Infinity)(?![\w.])', re.DOTALL)
_ESCAPE = re.compile(rb"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u([dD][89a-fA-F][0-9a-fA-F]{2})|\\.")


def put_in(line: bytes) -> bytes:
    half = HALF_CHARACTER.encode()
    line = _STRING_OR_WORD.sub(lambda found: _ENCODED_WORDS.get(found[0], found[0]), line)
    return _ESCAPE.sub(lambda found: half + found[1] if found[1] else found[0], line)


def take_out(json_text: str) -> str:
    return with_words(json_text).replace(HALF_CHARACTER, "\\u")


def with_words(json_text: str) -> str:
    """Swap back NaN and Infinity alone."""
    for word, number in _WORDS.items():
        json_text = json_text.replace(number, word) if MARK in json_text else json_text
    return json_text


def with_replacement_characters(text: str) -> str:
    return _HALF.sub("\N{REPLACEMENT CHARACTER}", text)


def with_surrogates(name: str) -> str:
    """Put a name's surrogates back. A placeholder differs in every process, so it must not reach a table's name."""
    return _HALF.sub(lambda found: chr(int(found[1], 16)), name) if MARK in name else name
