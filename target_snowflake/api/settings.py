"""The config of one call to `load`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from target_snowflake import config as configs
from target_snowflake.config import Config
from target_snowflake.config.parsing import SETTING_NAMES, given
from target_snowflake.errors import ConfigError
from target_snowflake.identifiers import parse_name, quote

# An iterable raises if it fails. So its end, unlike the end of a tap's output, proves that it is complete.
_ALWAYS = {"trust_end_of_input": True, "primary_key_required": False}


def configure(
    table: str, config: Mapping[str, Any] | str | os.PathLike[str] | None, arguments: Mapping[str, Any]
) -> Config:
    """The stream is named `table`, as the caller wrote it. The arguments win over every part of `config`."""
    overrides = given({_name_of(spelling): value for spelling, value in arguments.items()})
    overrides |= _place(table, overrides.get("schema")) | _ALWAYS
    if "schema" in overrides:
        overrides["default_target_schema"] = overrides["schema"]
    if isinstance(config, str | os.PathLike):
        read = configs.load([os.fspath(config)], overrides)
    elif config is None or isinstance(config, Mapping):
        read = configs.parse({**(config or {}), **overrides})
    else:
        raise ConfigError("config must be a dict of settings, or the path of a file.")
    streams = {
        pattern: {name: value for name, value in entry.items() if name not in overrides}
        for pattern, entry in read.streams.items()
    }
    # schema_mapping would take what stands before a hyphen for a tap's source schema.
    configured = replace(read, streams=streams, schema_mapping={})
    settings = configured.for_stream(table)
    if overrides.get("load_method") and settings.load_method in ("upsert", "history") and not settings.key_properties:
        raise ConfigError(f"load_method {settings.load_method} needs a primary_key.")
    return configured


def _name_of(spelling: str) -> str:
    """A config's unknown key gets only a warning, which a caller without a log would never see."""
    if spelling not in SETTING_NAMES:
        (nearest,) = get_close_matches(spelling, ["primary_key", "local", *SETTING_NAMES], n=1, cutoff=0)
        raise ConfigError(f"There is no setting {spelling!r}. The nearest known one is {nearest!r}.")
    return SETTING_NAMES[spelling]


def _place(table: str, schema: object) -> dict[str, str]:
    if not isinstance(table, str):
        raise ConfigError("table must be text.")
    try:
        *outer, name = map(quote, parse_name(table))
    except ValueError as error:
        raise ConfigError(f"table cannot be read: {error}.") from None
    if len(outer) > 1:
        raise ConfigError("table must be name or schema.name. Set the database with dbname.")
    if outer and schema:
        raise ConfigError("table and schema both name a warehouse schema. Give it once.")
    return {"table": name} | ({"schema": outer[0]} if outer else {})
