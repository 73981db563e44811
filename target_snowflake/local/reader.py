"""A strict reader for the statements that sqlglot parses loosely or not at all: DDL, SHOW, COPY and the like."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import MAX_IDENTIFIER_LENGTH
from target_snowflake.local.faults import Code, fault

Name = tuple[str, ...]
Options = dict[str, Any]
_Item = TypeVar("_Item")

_TOKEN = re.compile(
    r"""(?:\s|--[^\n]*|/\*.*?\*/)*+
    (?: (?P<location>@(?:"[^"]*"|[^\s"(),;])+|file://[^\s;]+)
      | (?P<word>[A-Za-z_][A-Za-z0-9_$]*)
      | (?P<quoted>"(?:[^"]|"")++")
      | (?P<string>'(?:[^'\\]|\\.|'')*+')
      | (?P<integer>[0-9]+)
      | (?P<end>;?(?=\s*\Z))
      | (?P<symbol>.) )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"''|\\(?:([0-7]{3})|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROL_CHARACTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}


class Reader:
    """A cursor over one statement. It reads tokens lazily, so a statement that sqlglot will parse costs little here."""

    def __init__(self, sql: str) -> None:
        self.sql = sql
        self._move_to(0)

    def at(self, words: str) -> bool:
        start = self._start
        found = self.accept(words)
        self._move_to(start)
        return found

    def accept(self, words: str) -> bool:
        """Step over these space-separated keywords or symbols, if they all come next."""
        start = self._start
        for word in words.split():
            if self._text.upper() != word:
                if self._start != start:
                    self._move_to(start)
                return False
            self._take()
        return True

    def accept_any(self, *choices: str) -> str | None:
        return next((choice for choice in choices if self.accept(choice)), None)

    def expect(self, *choices: str) -> str:
        if choice := self.accept_any(*choices):
            return choice
        raise self.unexpected()

    def at_end(self) -> bool:
        return self._kind == "end"

    def end(self) -> None:
        if not self.at_end():
            raise self.unexpected()

    def rest(self) -> str:
        return self.sql[self._start :]

    def word(self) -> str:
        return self._take("word").upper()

    def identifier(self) -> str:
        name = self._take()[1:-1].replace('""', '"') if self._kind == "quoted" else self.word()
        if len(name) > MAX_IDENTIFIER_LENGTH:
            raise fault(Code.SYNTAX, f"An identifier is longer than {MAX_IDENTIFIER_LENGTH} characters.")
        return name

    def name(self) -> Name:
        parts = [self.identifier()]
        while self.accept("."):
            parts.append(self.identifier())
        return tuple(parts)

    def string(self) -> str:
        return _ESCAPE.sub(_unescape, self._take("string")[1:-1])

    def integer(self) -> int:
        return int(self._take("integer"))

    def location(self) -> str:
        """A stage path or a file URL, bare or in single quotes."""
        return self.string() if self._kind == "string" else self._take("location")

    def separated(self, read: Callable[[], _Item]) -> list[_Item]:
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def parenthesized(self, read: Callable[[], _Item]) -> list[_Item]:
        self.expect("(")
        items = self.separated(read)
        self.expect(")")
        return items

    def text_until(self, *stops: str) -> str:
        """The SQL up to the first of these tokens outside parentheses. A statement ends with the token "" or ";"."""
        start, depth = self._start, 0
        while depth or self._text.upper() not in stops:
            if self.at_end():
                raise self.unexpected()
            depth += {"(": 1, ")": -1}.get(self._take(), 0)
        return self.sql[start : self._start].strip()

    def options(self, known: Collection[str] | None = None) -> Options:
        """`NAME = value` pairs. A value in parentheses is a list, or more options."""
        options: Options = {}
        while self._at_option():
            name = self.word()
            if name in options or (known is not None and name not in known):
                raise fault(Code.INVALID_OPTION, f"invalid parameter '{name}'")
            self.expect("=")
            options[name] = self._value()
            self.accept(",")
        return options

    def unexpected(self) -> WarehouseError:
        # A string may be a secret.
        token = {"end": "<EOF>", "string": "<string>"}.get(self._kind, self._text)
        return fault(Code.SYNTAX, f"syntax error at position {self._start}: unexpected '{token}'")

    def _at_option(self) -> bool:
        return self._kind == "word" and self.at(f"{self._text.upper()} =")

    def _value(self) -> Any:
        if self.accept("( )"):
            return []
        if self.accept("("):
            nested = self.options() or self.separated(self._value)
            self.expect(")")
            return nested
        if self._kind == "string":
            return self.string()
        if self._kind == "integer":
            return self.integer()
        if truth := self.accept_any("TRUE", "FALSE"):
            return truth == "TRUE"
        start = self._start
        self.name()
        return self.sql[start : self._start].strip()

    def _take(self, kind: str | None = None) -> str:
        if kind not in (None, self._kind):
            raise self.unexpected()
        text = self._text
        self._move_to(self._start + len(text))
        return text

    def _move_to(self, position: int) -> None:
        token = _TOKEN.match(self.sql, position)
        assert token
        assert token.lastgroup
        self._kind = token.lastgroup
        self._text = token[self._kind]
        self._start = token.start(self._kind)


def name_in(text: str) -> Name:
    """The object that a string such as FORMAT_NAME's names."""
    reader = Reader(text)
    name = reader.name()
    reader.end()
    return name


def _unescape(match: re.Match[str]) -> str:
    octal, byte, code_point, character = match.groups()
    if octal:
        return chr(int(octal, 8))
    if byte or code_point:
        return chr(int(byte or code_point, 16))
    return _CONTROL_CHARACTERS.get(character, character) if character else "'"
