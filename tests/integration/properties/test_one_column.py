"""Whatever the schemas, values, batches, runs and kills, a value is exact in its column or in `_SDC_REJECTED`.

Otherwise the run stops, and every way out that it names has to work. Each column has a sequence of its own, and
several share a table to save runs.
"""

import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product
from random import Random

import pytest

from tests.support import tap
from tests.support.columns import kept_values, stored_table
from tests.support.kills import killed_after
from tests.support.properties import seeds
from tests.support.tap import exact_json, nullable

INTEGERS = ["0", "7", "-12", "9007199254740993", "1234567890123456789", "9" * 30, "9" * 38, "1" + "0" * 40]
DECIMALS = ["1.98", "-0.50", "0.125", "1.2345", "123456789012345678.91", "1e-12", "0." + "123" * 10]
FLOATS = ["0.1", "2.5e-7", "0.3333333333333333", "1.2345678901234567e+25", "5e-324", "1e300", "1e400", "NaN"]
DATES = ['"2024-03-01"', '"0001-01-01"', '"0000-00-00"']
STAMPS = ['"2024-03-01T01:30:00.25+05:30"', '"2024-03-01T10:00:00Z"', '"9999-12-31T23:00:00-08:00"']
TEXTS = ['"n/a"', '"007"', '"1.50"', '"Q3 2024"', '"01/02/2024"', '"202403011530"', '"a\\ud800"']
CONTAINERS = ['{"a":0.10000000000000000001}', "[1,null]"]
# Each schema with the values that it mostly gets. None leaves the column to be inferred.
NUMERIC = [
    (tap.INTEGER, INTEGERS),
    (tap.NUMBER, FLOATS + DECIMALS),
    (nullable("number", multipleOf=Decimal("0.01")), DECIMALS[:3]),
    (nullable("number", multipleOf=Decimal("0.0001"), minimum=-999, maximum=999), DECIMALS),
    (nullable("string", format="singer.decimal", precision=5, scale=2), ['"1.50"', '"123456.789"']),
    (None, INTEGERS + DECIMALS + FLOATS),
]
TEMPORAL = [(tap.DATE, DATES), (tap.TIMESTAMP, STAMPS), ({"anyOf": [tap.TIMESTAMP, tap.TEXT]}, STAMPS + TEXTS)]
OTHERS = [(tap.TEXT, TEXTS), (tap.BOOLEAN, ["true", "false"]), (tap.OBJECT, CONTAINERS), (tap.TIME, ['"13:30:00"'])]
ANY_VALUE = sorted({value for _, values in NUMERIC + TEMPORAL + OTHERS for value in values})
COLUMNS = [f"V{number}" for number in range(10)]


def random_runs(random):
    """For each run, its messages and the values that they hold, by key and column."""
    kinds, key = {name: random.choice([NUMERIC, NUMERIC, NUMERIC, TEMPORAL]) for name in COLUMNS}, 0
    for _ in range(random.randint(2, 3)):
        messages, values = [], {}
        for _ in range(random.randint(1, 2)):
            chosen = {
                name: random.choice(usual if random.random() < 0.9 else NUMERIC + TEMPORAL + OTHERS)
                for name, usual in kinds.items()
            }
            messages.append(tap.schema({name: declared for name, (declared, _) in chosen.items()}))
            for _ in range(random.randint(1, 2)):
                key += 1
                row = {
                    name: random.choice(usual if random.random() < 0.95 else ANY_VALUE)
                    for name, (_, usual) in chosen.items()
                }
                values |= {(key, name): text for name, text in row.items()}
                messages.append(tap.record({"id": key} | {name: tap.verbatim(text) for name, text in row.items()}))
                messages.append(tap.state(key))
        yield messages, values


def ways_out_of(error, settings):
    pins = dict.fromkeys(re.findall(r"'(\w+)' the type VARCHAR in column_types", error), "VARCHAR")
    remedies = {
        "on_bad_value to set_aside": {"on_bad_value": "set_aside"},
        "date_order to mdy": {"date_order": "mdy"},
        "VARCHAR in column_types": {"column_types": settings.get("column_types", {}) | pins},
    }
    return [remedy for words, remedy in remedies.items() if words in error]


def meanings(json_text):
    """Every reading of a value that counts as unchanged."""
    value = exact_json(json_text)
    if isinstance(value, dict | list):
        return [value]
    text = value if isinstance(value, str) else json_text
    found = [text]
    if re.fullmatch(r"-?[\d.]+([eE][+-]?\d+)?", text):
        found.append(Decimal(text))
        found += ["false"] if text == "0" else []
        is_epoch = text == json_text and abs(Decimal(text)) < 10**20
        found += [epoch(Decimal(text))] if is_epoch else []
    elif re.match(r"(?!0000)\d{4}-.*|\d\d:", text):
        found.append(moment(text))
    return found + ([moment("2024-01-02")] if text == "01/02/2024" else [])


def moment(text):
    """A time of day, or the time since the first day in UTC, which unlike a datetime cannot overflow."""
    if text[2] == ":":
        return time.fromisoformat(text)
    parsed = datetime.fromisoformat(text)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC) - datetime.min.replace(tzinfo=UTC)


def epoch(number):
    unit = next((unit for unit in (1, 10**3, 10**6) if number < 31_536_000_000 * unit), 10**9)
    # The local warehouse keeps microseconds.
    return moment("1970-01-01") + timedelta(microseconds=math.floor(number / unit * 10**6))


def is_exact(json_text, stored, kind):
    if stored is None:
        return False
    if kind == "VARIANT":
        text = stored
    elif isinstance(stored, date | time):
        text = f'"{stored.isoformat()}"'
    elif isinstance(stored, str):
        text = stored if stored[:1] in "{[" else json.dumps(stored)
    else:
        text = {"nan": "NaN", "inf": "Infinity"}.get(str(stored), str(stored).lower())
    sent = meanings(json_text)
    # A FLOAT also holds the number that it is to the last binary digit.
    found = meanings(text) + ([Decimal(stored)] if isinstance(stored, float) else [])
    # Snowflake writes a FLOAT to ten digits, which for this one are more than its shortest form has.
    return any(each in sent for each in found) or (json_text, stored) == ("5e-324", "4.940656458e-324")


def assert_nothing_is_lost(target, values, kept):
    kept = {(record["id"], name, repr(record[name])) for _, name, record in kept}
    columns = stored_table(target).columns
    assert not any(name.startswith("_SDC_WORK_") for name in columns)
    rows = target.query("SELECT * FROM PUBLIC.ITEMS")
    # A replay into a column that has become text may add a version to a history, so every version is checked.
    assert sorted(row["ID"] for row in rows if not row.get("_SDC_VALID_TO")) == sorted({key for key, _ in values})
    for row, name in product(rows, COLUMNS):
        text, stored, kind = values[row["ID"], name], row[name], columns[name].type.kind
        is_kept = (row["ID"], name, repr(exact_json(text))) in kept
        assert is_kept or is_exact(text, stored, kind), (name, text, stored, kind)


def finish(target, messages, values, settings):
    """Load the messages, trying every remedy that each stop names. Returns the settings of the last."""
    count = len(kept_values(target)) if target.path.exists() else 0
    outcome = target.run(messages, **settings)
    if outcome.exit_code == 0:
        kept = kept_values(target)
        assert_nothing_is_lost(target, values, kept)
        assert f" {len(kept) - count} set aside" in outcome.log
        return settings
    ways_out = ways_out_of(outcome.error, settings)
    assert ways_out, outcome.error
    stopped = target.path.read_bytes()
    for remedy in reversed(ways_out):
        assert settings | remedy != settings, outcome.error
        target.path.write_bytes(stopped)
        last = finish(target, messages, values, settings | remedy)
    return last


@pytest.mark.parametrize("seed", seeds(2))
def test_no_value_is_lost(local, seed):
    random, values = Random(seed), {}
    settings = {"undeclared_properties": "add", "load_method": random.choice(["upsert", "upsert", "history"])}
    settings |= random.choice([{}, {}, {"on_bad_value": "set_aside"}])
    for messages, sent in random_runs(random):
        values |= sent
        settings["batch_size_rows"] = random.choice([1, 2, 1000])
        for _ in range(random.choice([0, 1, 1, 2])):
            with killed_after(random.randrange(5, 60)):
                assert "Traceback" not in local.run(messages, **settings).log
        settings = finish(local, messages, values, settings)
