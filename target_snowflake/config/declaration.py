"""How a setting is declared: as a field of a frozen dataclass, which is also how the code reads it."""

import dataclasses
from functools import cache
from typing import Any, NamedTuple

from target_snowflake.config.values import ValueType


class Setting(NamedTuple):
    name: str
    value_type: ValueType
    description: str
    default: Any
    aliases: tuple[str, ...]
    entries: type | None
    """If this setting maps names to groups of settings, as `streams` does, the class that declares a group."""

    @property
    def spellings(self) -> tuple[str, ...]:
        """The keys that give this setting. Where a config has several, the first wins."""
        return (self.name, *self.aliases)

    @property
    def is_secret(self) -> bool:
        return bool(self.value_type.json_schema.get("secret"))


def setting(
    value_type: ValueType,
    description: str,
    *,
    default: Any = None,
    aliases: tuple[str, ...] = (),
    entries: type | None = None,
) -> Any:
    metadata = {"setting": Setting("", value_type, description, default, aliases, entries)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, hash=False, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@cache
def settings_of(*sections: type) -> tuple[Setting, ...]:
    return tuple(
        field.metadata["setting"]._replace(name=field.name)
        for section in sections
        for field in dataclasses.fields(section)
        if "setting" in field.metadata
    )
