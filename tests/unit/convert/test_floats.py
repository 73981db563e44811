"""The check of whole arrays may be unsure of a number, but must never accept one that FLOAT changes."""

import math
import struct
from decimal import Decimal
from random import Random

import numpy as np
import pyarrow as pa

from target_snowflake.convert.converters.floats import are_exact_in_float, is_exact_in_float, read_decimal
from tests.support.properties import seeds

EDGES = [
    *("0", "-0.0", "0e0", "0e-400", "0.00000000000000000000", "0E+99999999999999999999", "1e99999999999999999999"),
    *("1e-400", "1e400", "5e-324", "4e-324", "2.5e-324", "4.9406564584124654e-324", "2.2250738585072011e-308"),
    *("1.7976931348623157e308", "1.7976931348623159e308", "1e0005", "1e-0005", "1e23", "9.999999999999999e22"),
    *(str(base + step) for base in (2**53, 2**54, 10**15, 10**16, 10**17) for step in range(-20, 20)),
    *("0." + "0" * 400 + "1", "1" + "0" * 400, "0." + "0" * 24 + "1", "0.1000000000000000055511151231257827"),
]
NO_NUMBERS = [None, "true", '"e.g."']


def a_float(random):
    return random.choice(
        [
            random.random() * 10.0 ** random.randint(-12, 20),
            random.random() * 10.0 ** random.randint(-3, 6),
            math.nextafter(2.0 ** random.randint(-40, 70), random.choice([0, math.inf])),
            2.0 ** random.randint(-40, 70),
            struct.unpack("d", struct.pack("Q", random.randrange(0x7FF << 52)))[0],
            5e-324 * random.getrandbits(random.randint(1, 53)),
        ]
    )


def a_number(random, *, with_exponent):
    """A float written to some length, often with a digit or two that no float has."""
    mantissa, exponent = f"{a_float(random):.{random.choice([2, 13, 14, 15, 15, 16, 16, 16, 17, 18, 19])}e}".split("e")
    digits = int(mantissa.replace(".", "")) + random.choice([0, 0, 0, 1, -1, 2, 8, 16, -16, 32, 10_000])
    number = Decimal(f"{random.choice(['', '-'])}{abs(digits)}e{int(exponent) - len(mantissa) + 2}")
    if not with_exponent or random.random() < 0.3:
        return f"{number:f}"
    shift = random.choice([number.adjusted(), number.adjusted() + 1, number.as_tuple().exponent, 0])
    return f"{number.scaleb(-shift):f}{random.choice('eE')}{shift:{random.choice(['', '+', '+03', '+04'])}}"


def accepted(texts, *, only_range=False):
    return are_exact_in_float(
        pa.array(texts), np.array([text not in NO_NUMBERS for text in texts]), only_range=only_range
    )


def test_no_number_is_accepted_that_the_exact_check_refuses():
    for seed in seeds(6):
        random = Random(seed)
        texts = [a_number(random, with_exponent=seed % 2) for _ in range(3000)]
        # The share of long numbers decides how the array is split.
        texts += ["1.5"] * random.choice([0, 9000]) + [each for each in EDGES if seed % 2 or "e" not in each.lower()]
        texts += NO_NUMBERS * random.choice([0, 5, 600])
        random.shuffle(texts)

        assert [
            text for text in np.array(texts, object)[accepted(texts)] if not is_exact_in_float(read_decimal(text))
        ] == []
        in_range = np.array(texts, object)[accepted(texts, only_range=True)]
        assert [text for text in in_range if not 0 < abs(float(text)) < math.inf and read_decimal(text)] == []


def test_what_taps_print_for_floats_is_accepted():
    random = Random(0)
    floats = [random.uniform(-1, 1) * 10.0 ** random.randint(-3, 8) for _ in range(2000)]

    assert accepted([repr(a_float(random)) for _ in range(2000)]).all()
    assert accepted([f"{each:.17g}" for each in floats]).all()
