"""Decoding many JSON objects of one schema into the values of each property, which stay JSON text."""

import re
from collections.abc import Collection
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple

from target_snowflake.convert.arrays import ENCODER
from target_snowflake.convert.json_lines import ABSENT, JsonLines

# Few enough for the decoded values to stay in the CPU's cache, yet enough to spread the cost of one call a property.
_VALUES_AT_ONCE = 4000
_FEWEST_OBJECTS_AT_ONCE = 40
_BY_NAME = msgspec.json.Decoder(dict[str, Raw] | None)
_NO_STRUCT_FIELD = re.compile('["\\\\\0-\x1f\ud800-\udfff]')


def properties_of(value: bytes) -> dict[str, Raw]:
    """Empty for anything but an object."""
    try:
        return _BY_NAME.decode(value) or {}
    except msgspec.ValidationError:
        return {}


class ObjectDecoder:
    def __init__(
        self, names: Collection[str], skipped: Collection[str], examples: JsonLines, *, takes_null: bool
    ) -> None:
        """The `skipped` properties are allowed but not returned. With `takes_null`, null counts as an empty object."""
        self.names = frozenset(names)
        self.skipped = frozenset(skipped)
        # msgspec looks for each key just after the previous one, so wide objects decode fastest in their own order.
        sample = max(examples.text.split(b"\n", 20)[:-1], key=len, default=ABSENT)
        seen = [name for name in properties_of(sample) if name in self.names or name in self.skipped]
        self._fields = {name: f"f{number}" for number, name in enumerate(dict.fromkeys([*seen, *names, *skipped]))}
        self._needs_renaming = any(map(_NO_STRUCT_FIELD.search, self._fields))
        self._takes_null = takes_null

    def decode(self, objects: JsonLines, *, is_strict: bool) -> dict[str, JsonLines]:
        """Raises msgspec.ValidationError for a value that is not an object, or if strict, has another property."""
        decoder, empty = self._strict if is_strict else self._lenient
        text = b"\n".join(map(self._renamed, objects.split())) if self._needs_renaming else objects.text
        width = len(self._fields)
        columns: dict[int, list[bytes]] = {at: [] for at, name in enumerate(self._fields) if name in self.names}
        step = max(_VALUES_AT_ONCE // (width + 1), _FEWEST_OBJECTS_AT_ONCE) * len(text) // max(objects.size, 1)
        start = 0
        while start < len(text):
            stop = text.find(b"\n", start + step) + 1 or len(text)
            structs = decoder.decode_lines(memoryview(text)[start:stop])
            if self._takes_null and not all(structs):
                structs = [struct or empty for struct in structs]
            values: list[Raw] = reduce(iadd, map(astuple, structs), [])
            for at, column in columns.items():
                column.append(ENCODER.encode_lines(values[at::width]))
            start = stop
        names = list(self._fields)
        return {names[at]: JsonLines(b"".join(column), objects.size) for at, column in columns.items()}

    @cached_property
    def _strict(self) -> tuple[msgspec.json.Decoder[Any], Any]:
        return self._make_decoder(is_strict=True)

    @cached_property
    def _lenient(self) -> tuple[msgspec.json.Decoder[Any], Any]:
        return self._make_decoder(is_strict=False)

    def _make_decoder(self, *, is_strict: bool) -> tuple[msgspec.json.Decoder[Any], Any]:
        struct = msgspec.defstruct(
            "Object",
            [(field, Raw, Raw(ABSENT)) for field in self._fields.values()],
            rename=None if self._needs_renaming else {field: name for name, field in self._fields.items()},
            forbid_unknown_fields=is_strict,
            gc=False,
        )
        return msgspec.json.Decoder(struct | None if self._takes_null else struct), struct()

    def _renamed(self, value: bytes) -> bytes:
        properties = _BY_NAME.decode(value)
        if properties is None:
            return value
        return ENCODER.encode({self._fields.get(name, "unknown"): each for name, each in properties.items()})
