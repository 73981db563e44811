"""The base class of converters, and the error for a value that does not load unchanged.

A converter has two steps. `convert` works on whole arrays, and alone decides what fits the column. Each value that it
refuses goes to `respell`, which rewrites it in the standard form, and is then given to `convert` again.
"""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import ClassVar

from target_snowflake.convert.arrays import Mask, Texts
from target_snowflake.schema.plan import ColumnConversion
from target_snowflake.schema.tables import Extent


class Problem(Enum):
    """What is wrong with a value, which decides what becomes of it."""

    CHANGED = auto()
    """The column can hold something close to it."""
    ZERO_DATE_KEY = auto()
    """The all-zero date in a key, which is the only key that may load as another value."""
    NO_VALUE = auto()
    """It names nothing that the column could store, as `0000-00-00` does."""
    UNREADABLE = auto()
    """It may be a real date, but reading it would take a guess."""
    TOO_WIDE = auto()
    """A wider column of the same kind, or text, would hold it."""
    NEW_TYPE = auto()
    """An inferred column has to take another type for it."""
    DOES_NOT_FIT = auto()


class BadValueError(Exception):
    """`reason` ends a sentence that starts "The value". It never quotes the value, which may be private."""

    def __init__(
        self,
        reason: str,
        problem: Problem = Problem.DOES_NOT_FIT,
        *,
        loaded: str | None = None,
        needs: Extent | None = None,
    ) -> None:
        """`loaded` is the text to load in the value's place. `needs` is the size of a value that is too wide."""
        super().__init__(reason)
        self.reason = reason
        self.problem = problem
        self.loaded = loaded
        self.needs = needs or Extent()


class Converter(ABC):
    takes_strings: ClassVar[bool] = False
    """Whether it is given the contents of strings. Otherwise it is given JSON text, so that no digit is lost."""

    def __init__(self, conversion: ColumnConversion) -> None:
        self.conversion = conversion
        self.type = conversion.type

    @abstractmethod
    def convert(self, texts: Texts) -> tuple[Texts, Mask]:
        """The column's text for each value, and which values were accepted."""

    def respell(self, text: str) -> str | None:
        """The value in its usual spelling, or None for NULL. Raises BadValueError."""
        return text

    def refusal(self, respelled: str) -> BadValueError:
        """Why `convert` does not accept a value even in its usual spelling."""
        return BadValueError(f"does not fit {self.type}")

    def spell_other(self, json_text: str) -> str:
        """For a converter that takes strings: the string to use for a value of another JSON type."""
        return json_text
