"""What passing through a float does to a number."""

import math
import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_DOWN, ROUND_UP, Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from target_snowflake.convert import arrays
from target_snowflake.convert.arrays import Indices, Mask, Texts
from target_snowflake.sql_types import FLOAT_DIGITS

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)

_LONG_EXPONENT = re.compile(r"(?<=[eE])([+-]?)0*[1-9][0-9]{9,}")
# So many values at a time that the arrays of the arithmetic stay in the CPU's cache.
_BLOCK = 8192
_MOST_DECIMALS = 25
_POWERS_OF_TEN = np.array([10.0**power for power in range(_MOST_DECIMALS + 1)])
_POWERS_OF_FIVE = np.array([5**power for power in range(_MOST_DECIMALS + 1)], np.uint64)


def read_decimal(text: str) -> Decimal:
    """Decimal refuses a huge exponent. Any past a billion is as far out of every column's range."""
    return Decimal(_LONG_EXPONENT.sub(r"\g<1>999999999", text) if len(text) > 10 else text)


def is_exact_in_float(number: Decimal) -> bool:
    """Whether it is the nearest float's shortest form, or that float written to as many digits."""
    nearest = float(number)
    if not (nearest and math.isfinite(nearest)):
        return not number
    if number == Decimal(repr(nearest)):
        return True
    half_of_last_place = Decimal((0, (5,), int(number.normalize(EXACT).as_tuple().exponent) - 1))
    return EXACT.subtract(number, Decimal(nearest)).copy_abs() <= half_of_last_place


def without_float_noise(number: Decimal) -> list[Decimal]:
    """What a number may have been before it passed through a float, if its digits show that it did."""
    nearest, digits = float(number), len(number.as_tuple().digits)
    if digits <= FLOAT_DIGITS or not math.isfinite(nearest):
        return []
    shortest = Decimal(repr(nearest))
    printed = (Context(digits, rounding).create_decimal_from_float(nearest) for rounding in (ROUND_DOWN, ROUND_UP))
    if number != shortest and number not in printed:
        return []
    # A sum such as 0.1 + 0.2 lands on a neighbour of the float that was meant.
    rounded = f"{nearest:.{FLOAT_DIGITS}g}"
    is_neighbour = abs(float(rounded) - nearest) <= 2 * math.ulp(nearest)
    return [shortest, Decimal(rounded)] if is_neighbour else [shortest]


def are_exact_in_float(texts: Texts, numbers: Mask, *, only_range: bool) -> Mask:
    """Which of the `numbers` surely pass `is_exact_in_float`; with `only_range`, which are surely in FLOAT's range."""
    has_exponents = arrays.contains(texts, "e") or arrays.contains(texts, "E")
    doubtful = arrays.lengths(texts) > (200 if only_range else FLOAT_DIGITS)
    if has_exponents:
        doubtful |= arrays.holding(texts, (arrays.byte_values(texts) | 0x20) == ord("e"))
    doubtful &= numbers
    if not doubtful.any():
        return numbers
    # Blanking the few others is cheaper than copying the many.
    is_most = np.count_nonzero(doubtful) > len(texts) // 2
    some = arrays.only_where(texts, doubtful) if is_most else texts.filter(doubtful)
    blocks = (_have_digits_of_floats(some.slice(at, _BLOCK), has_exponents) for at in range(0, len(some), _BLOCK))
    exact = np.concatenate(list(blocks))
    doubtful[doubtful] = ~(exact[doubtful] if is_most else exact)
    if doubtful.any():
        doubtful[doubtful] = [not _is_shortest(text) for text in texts.filter(doubtful).to_pylist()]
    return numbers & ~doubtful


def _is_shortest(text: str) -> bool:
    return repr(float(text)) == text


def _have_digits_of_floats(texts: Texts, has_exponents: bool) -> Mask:
    """Whether each number is its nearest float written to as many digits, without the cost of printing it.

    Take a number with k decimals, and its float m·2^e. Its digits, read as an integer, must be m·5^k·2^(e+k) rounded.
    Up to 17 digits the two are less than 16 apart, so comparing them modulo 16 is enough. That takes only the last four
    digits of one, and the low 64 bits of the other.
    """
    parsed = texts.cast(pa.float64())
    floats = np.abs(np.frombuffer(parsed.buffers()[1], np.float64, len(parsed), parsed.offset * 8))
    bounds, dots = arrays.offsets(texts), _places(texts, ".")
    lengths, exponents = _split_exponents(texts) if has_exponents else (arrays.lengths(texts), 0)
    fractions = np.where(dots < 0, 0, lengths - dots - 1)
    decimals = np.asarray(fractions - exponents, np.int64)
    is_in_reach = (decimals >= 0) & (decimals <= _MOST_DECIMALS)
    with np.errstate(all="ignore"):
        digits = floats * _POWERS_OF_TEN.take(decimals, mode="clip")
    bits = floats.view(np.uint64)
    scaled = ((bits & (2**52 - 1)) | 2**52) * _POWERS_OF_FIVE.take(decimals, mode="clip")
    # This shift leaves four bits before the point and sixty after it.
    shifts = (bits >> 52).view(np.int64) + (decimals + (60 - 1075))
    rounded = ((scaled << shifts.view(np.uint64)) + 2**59) >> 60
    is_long = (digits < 1e17) & (shifts >= 0) & ((fractions >= 4) | (dots < 0))
    matches = is_long & (rounded == _last_digits_modulo_16(texts, bounds[:-1] + lengths))
    return np.asarray(is_in_reach & (matches | (digits < 10.0**FLOAT_DIGITS)))


def _places(texts: Texts, character: str) -> Indices:
    """Where the character first is in each text, or -1."""
    found = pc.find_substring(texts, character)
    return np.frombuffer(found.buffers()[1], np.int32, len(found), found.offset * 4)


def _split_exponents(texts: Texts) -> tuple[Indices, Indices]:
    """The length of each number before its exponent, and the exponent. One of three digits or more counts as 999."""
    marks, data = np.maximum(_places(texts, "e"), _places(texts, "E")), np.frombuffer(texts.buffers()[2], np.uint8)
    ends, lengths = arrays.offsets(texts)[1:], arrays.lengths(texts)
    ones, tens, after_mark = (data.take(at, mode="clip") for at in (ends - 1, ends - 2, ends - lengths + marks + 1))
    size = lengths - marks - 1 - (after_mark < ord("0"))
    values = np.where(size > 2, 999, (ones & 15).astype(np.int32) + (size == 2) * 10 * (tens & 15))
    return np.where(marks < 0, lengths, marks), np.where(
        marks < 0, 0, np.where(after_mark == ord("-"), -values, values)
    )


def _last_digits_modulo_16(texts: Texts, ends: Indices) -> Indices:
    """Of the four digits before each end. 1000, 100, 10 and 1 are 8, 4, 10 and 1 modulo 16."""
    data = texts.buffers()[2]
    if data.size < 4:
        return np.zeros(len(ends), np.uint32)
    words = np.ndarray((data.size - 3,), "<u4", data, strides=(1,))[np.maximum(ends, 4) - 4]
    return np.asarray((((words & 0x0F0F0F0F) * np.uint32(0x08040A01)) >> 24) & 15)
