"""Sorting out the properties that a schema does not name. This decodes each object as a dict, so it is slow."""

import re
from collections.abc import Collection
from typing import Self

from msgspec import Raw

from target_snowflake.convert.arrays import ENCODER
from target_snowflake.convert.json_lines import JsonLines
from target_snowflake.convert.objects import properties_of
from target_snowflake.identifiers import TableName
from target_snowflake.limits import MAX_COLUMNS
from target_snowflake.schema.names import DELETED_PROPERTY, SEPARATOR
from target_snowflake.schema.plan import ConversionPlan
from target_snowflake.schema.tables import Path, describe
from target_snowflake.schema.tree import ObjectNode, path_in_row
from target_snowflake.sources import placeholders

_LIKE_AN_IDENTIFIER = re.compile(r"(?:[A-Za-z_$][A-Za-z_$-]*+[0-9]{0,3}+){1,3}")
_LONGEST_SHOWN = 64


class Undeclared:
    """The undeclared properties of some objects. Each value is JSON text, by the row that it came in."""

    def __init__(self, plan: ConversionPlan, node: ObjectNode, table: TableName, path: Path) -> None:
        self._plan = plan
        self._is_open = node.other_properties is not None
        self._path = path
        self._steps = path_in_row(path)
        self._flat_names = plan.flat_names[table]
        self._markers = () if path else plan.desired_schema.delete_markers
        self.by_flat_name: dict[tuple[str, Path], dict[int, bytes]] = {}
        """By column and property: the values whose flattened name is that of a column."""
        self.extras: dict[int, bytes] = {}
        """If the schema allows more properties: each row's, as one JSON object."""
        self.others: dict[str, dict[int, bytes]] = {}
        """By name, the remaining properties, which are either inferred or left out."""
        self.delete_markers: set[str] = set()

    def read(self, objects: JsonLines, known: Collection[str]) -> Self:
        for row, text in enumerate(objects.split()):
            unknown = ((key, value) for key, value in properties_of(text).items() if key not in known)
            rest = {key: left for key, value in unknown if (left := self._take(_name(key), value, row))}
            if rest and self._is_open:
                self.extras[row] = ENCODER.encode(rest)
                continue
            for key, value in rest.items():
                if (name := _name(key)) in self.others or len(self.others) <= MAX_COLUMNS:
                    self.others.setdefault(name, {})[row] = bytes(value)
        return self

    @property
    def skippable(self) -> list[str]:
        """The names that are left out whatever their value."""
        names = () if self._plan.desired_schema.infers else self.others
        return [name for name in names if SEPARATOR.join([*self._steps, name]) not in self._flat_names]

    def _take(self, name: str, value: Raw, row: int) -> Raw | None:
        """Note a delete marker, or a value whose flattened name has a column. Return whatever is left of the value."""
        if name in self._markers:
            self.delete_markers.add(name)
            if name == DELETED_PROPERTY or not self._plan.desired_schema.infers:
                return None
        return self._take_by_flat_name([name], value, row)

    def _take_by_flat_name(self, steps: list[str], value: Raw, row: int) -> Raw | None:
        flat_name = SEPARATOR.join([*self._steps, *steps])
        if flat_name not in self._flat_names:
            return value
        if column := self._flat_names[flat_name]:
            self.by_flat_name.setdefault((column, (*self._path, *steps)), {})[row] = bytes(value)
            return None
        is_flattened = len(self._steps) + len(steps) <= self._plan.settings.data_flattening_max_level
        if not is_flattened or self._plan.desired_schema.infers or not (within := properties_of(bytes(value))):
            return value
        left = ((key, self._take_by_flat_name([*steps, _name(key)], each, row)) for key, each in within.items())
        rest = {key: each for key, each in left if each}
        return Raw(ENCODER.encode(rest)) if rest else None


def shown(path: Path) -> str:
    """Name an undeclared property in a message. A name that may be data, such as an e-mail address, is left out."""
    *outer, name = path
    if name and len(name) <= _LONGEST_SHOWN and _LIKE_AN_IDENTIFIER.fullmatch(name):
        return f"the property {describe(path)[:200]!r}"
    place = f" of {describe(tuple(outer))[:200]!r}" if outer else ""
    return f"a property{place} whose name may be data"


_name = placeholders.with_surrogates
