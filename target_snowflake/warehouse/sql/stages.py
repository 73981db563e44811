"""Statements about stages."""

import glob
import re
from collections.abc import Sequence
from pathlib import PurePath

from target_snowflake.identifiers import literal, qualified

_PLAIN_LOCATION = re.compile(r'@"\w+"(\."\w+")*(/\w+(-\w+)*)*/?', re.ASCII)


def location(stage: Sequence[str], folder: str | None = None) -> str:
    """Refer to a stage, or to a folder in it. A folder is empty or ends in a slash."""
    reference = f"@{qualified(*stage)}" + ("" if folder is None else f"/{folder}")
    return reference if _PLAIN_LOCATION.fullmatch(reference) else literal(reference)


def user_stage(folder: str) -> str:
    """Refer to a folder in the user's own stage. It ends in a slash, and needs no escaping."""
    return f"@~/{folder}"


def describe_stage(stage: Sequence[str]) -> str:
    return f"DESC STAGE {qualified(*stage)}"


def put_folder(folder: PurePath, destination: str, *, one_at_a_time: bool = False) -> str:
    """Upload every file in a folder as it is. The folder's path is absolute."""
    files = f"file://{glob.escape(folder.as_posix())}/*"
    parallel = " PARALLEL = 1" if one_at_a_time else ""
    return f"PUT {literal(files)} {destination}{parallel} AUTO_COMPRESS = FALSE OVERWRITE = TRUE"


def list_files(folder: str) -> str:
    return f"LIST {folder}"


def remove(folder: str, names: Sequence[str] = ()) -> str:
    """Remove these files from a folder, or else all. Of a name's characters, only the dot is special in a pattern."""
    pattern = f".*({'|'.join(names).replace('.', '[.]')})"
    return f"REMOVE {folder} PATTERN = {literal(pattern)}" if names else f"REMOVE {folder}"
