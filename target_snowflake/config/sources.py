"""Where settings come from: JSON files and the environment."""

import json
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from target_snowflake.config.config import Config
from target_snowflake.config.dotted_keys import rejoin_dotted_keys
from target_snowflake.config.foreign import UNSUPPORTED
from target_snowflake.config.parsing import SETTING_NAMES, TOP_LEVEL, given, parse
from target_snowflake.config.values import OBJECT
from target_snowflake.errors import ConfigError

logger = logging.getLogger(__name__)

ENV_PREFIX = "TARGET_SNOWFLAKE_"


def load(sources: Sequence[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """Read each source, a file's path or the word ENV, and then `overrides`. A later one wins, setting by setting."""
    layers = [_environment() if source == "ENV" else _file(source) for source in sources]
    merged: dict[str, Any] = {}
    for layer in map(given, [*layers, overrides or {}]):
        if "streams" in merged and "streams" in layer:
            layer["streams"] = _merge_streams(merged["streams"], layer["streams"])
        merged = _overlay(merged, layer)
    return parse(merged)


def _overlay(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Combine two sources. The later one wins even if it uses another spelling of a setting."""
    replaced = {SETTING_NAMES.get(key) for key in later} - {None}
    return {key: value for key, value in earlier.items() if SETTING_NAMES.get(key) not in replaced} | dict(later)


def _merge_streams(*layers: object) -> dict[str, Any]:
    """Merge the entries of `streams`, setting by setting.

    A repeated pattern keeps its first position, so that adding a setting to `*` does not override narrower patterns.
    """
    merged: dict[str, Any] = {}
    try:
        for layer in layers:
            for pattern, entry in given(OBJECT.read(layer)).items():
                merged[pattern] = _overlay(merged.get(pattern, {}), given(OBJECT.read(entry)))
    except ValueError as error:
        raise ConfigError(f"streams, or an entry in it, {error}.") from None
    return merged


def _file(path: str) -> dict[str, Any]:
    def noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                logger.warning("The config file %s repeats the key %r. Only the last one counts.", path, key)
        return dict(pairs)

    if not (text := _text_of(path)).strip():
        raise ConfigError(f"The config file {path} is empty.")
    try:
        values = json.loads(text, object_pairs_hook=noting_repeats)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"The config file {path} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. JSON allows no comments, and no comma after the last item."
        ) from None
    if not isinstance(values, dict):
        raise ConfigError(f"The config file {path} must hold a JSON object.")
    return rejoin_dotted_keys(values, TOP_LEVEL)


def _environment() -> dict[str, Any]:
    from dotenv import dotenv_values, find_dotenv  # Only `--config ENV` pays for this import.

    path = find_dotenv(usecwd=True)
    variables = {**dotenv_values(stream=StringIO(_text_of(path) if path else "")), **os.environ}
    return {key: variables.get(ENV_PREFIX + key.upper()) for key in (*SETTING_NAMES, *UNSUPPORTED)}


def _text_of(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"The config file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"The config file {path} is not UTF-8 text. Save it as UTF-8.") from None
