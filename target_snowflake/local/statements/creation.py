"""What all CREATE statements share."""

from collections.abc import Iterable
from typing import NamedTuple

from target_snowflake.local.faults import Code, already_exists, fault, unsupported
from target_snowflake.local.objects import fold_case
from target_snowflake.local.reader import Name, Reader


class Creation(NamedTuple):
    kind: str
    name: Name
    replace: bool
    if_not_exists: bool
    temporary: bool
    transient: bool

    def keeps_existing(self) -> bool:
        """For a name that is taken: True keeps the existing object, False replaces it, and a plain CREATE raises."""
        if not self.replace and not self.if_not_exists:
            raise already_exists(".".join(self.name))
        return self.if_not_exists


def read_creation(reader: Reader, *kinds: str) -> Creation:
    replace = reader.accept("OR REPLACE")
    temporary = bool(reader.accept_any("TEMPORARY", "TEMP", "VOLATILE"))
    transient = not temporary and reader.accept("TRANSIENT")
    kind = reader.expect(*kinds)
    if_not_exists = reader.accept("IF NOT EXISTS")
    if replace and if_not_exists:
        raise fault(Code.SYNTAX, "options IF NOT EXISTS and OR REPLACE are incompatible")
    return Creation(kind, reader.name(), replace, if_not_exists, temporary, transient)


def require_distinct_in_duckdb(name: str, others: Iterable[str]) -> None:
    folded = fold_case(name)
    for other in others:
        if other != name and fold_case(other) == folded:
            raise unsupported(f"names that differ only in case, as {name} and {other} do")
