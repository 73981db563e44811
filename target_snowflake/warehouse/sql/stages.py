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


def create_temporary_stage(stage: Sequence[str]) -> str:
    return f"CREATE TEMPORARY STAGE IF NOT EXISTS {qualified(*stage)}"


def describe_stage(stage: Sequence[str]) -> str:
    return f"DESC STAGE {qualified(*stage)}"


def put_folder(folder: PurePath, stage: Sequence[str], *, one_at_a_time: bool = False) -> str:
    """Upload every file in a folder as it is. The folder's path is absolute."""
    files = f"file://{glob.escape(folder.as_posix())}/*"
    parallel = " PARALLEL = 1" if one_at_a_time else ""
    return f"PUT {literal(files)} {location(stage, '')}{parallel} AUTO_COMPRESS = FALSE OVERWRITE = TRUE"
