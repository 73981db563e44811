"""The screen may be unsure, but must never pass what the judge would refuse."""

import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec import Raw

from target_snowflake.convert.validation.precheck import Precheck
from target_snowflake.convert.validation.validator import Validator
from target_snowflake.sources import placeholders

CENTS = '{"multipleOf": 0.01}'
DRAFT_4 = '{"minimum": 0, "exclusiveMinimum": true, "maximum": 10, "exclusiveMaximum": false}'
NESTED = '{"type": ["integer", "array"], "items": {"$ref": "#/properties/x"}}'


def verdicts(rule, value, **root):
    """Whether the screen passes a record, and what the judge finds wrong with it."""
    precheck = Precheck({"properties": {"x": json.loads(rule, parse_float=Decimal)}} | root)
    record = Raw(placeholders.put_in(f'{{"x": {value}}}'.encode()))
    return not precheck.doubtful([record]), Validator(precheck.rules).fault(record)


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        (CENTS, "1234567890123456789012345678.01"),
        (CENTS, "0.299999999999999988897769753748434595763683319091796875"),
        ('{"multipleOf": 0.01000000000000000020816681711721685}', "0.07"),
        ('{"maximum": 0.1}', "0.1000000000000000055511151231257827"),
        (DRAFT_4, "10"),
        ('{"exclusiveMinimum": true}', "0"),
        ('{"type": "integer"}', "12.0"),
        ('{"type": "string", "format": "date-time"}', '"0000-00-00"'),
        ('{"const": {"exclusiveMinimum": true}}', '{"exclusiveMinimum": true}'),
        ('{"enum": [1, 2.50]}', "2.5"),
        (NESTED, "[1, [[2]]]"),
    ],
)
def test_valid_values_pass_the_precheck(rule, value):
    assert verdicts(rule, value) == (True, None)


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        (CENTS, "0.30000000000000004"),
        ('{"type": "number"}', "NaN"),
        ('{"minimum": 5}', "Infinity"),
        ('{"type": "integer"}', "9" * 5000),
        ('{"maxLength": 1}', r'"\ud800"'),
        ('{"properties": {"unused": {"type": "date"}}}', "{}"),
    ],
    ids=lambda text: text[:30],
)
def test_the_validator_passes_valid_values_that_the_precheck_cannot(rule, value):
    assert verdicts(rule, value) == (False, None)


@pytest.mark.parametrize(
    ("rule", "value", "fault"),
    [
        (CENTS, "1234567890123456789012345678.011", "the value of 'x' does not meet multipleOf 0.01"),
        (CENTS, "Infinity", "multipleOf 0.01"),
        ('{"multipleOf": 3}', "1e999999999", "multipleOf 3"),
        ("{}", "1e99999999999999999999", "too large to read"),
        (DRAFT_4, "0", "exclusiveMinimum 0"),
        (DRAFT_4, "10.000000000000000000001", "maximum 10"),
        ('{"exclusiveMaximum": 1}', "1", "exclusiveMaximum 1"),
        ('{"maximum": 1}', "Infinity", "maximum 1"),
        ('{"maximum": 1}', "NaN", "maximum 1"),
        ('{"type": "integer"}', "1.0000000000000000000001", 'type "integer"'),
        ('{"type": "integer"}', "true", 'type "integer"'),
        ('{"type": ["null", "number"]}', '"secret"', 'type ["null", "number"]'),
        ('{"pattern": "^a"}', '"secret"', 'pattern "^a"'),
        (NESTED, '[1, [["secret"]]]', "the value of 'x[][][]'"),
        ('{"required": ["a", "b"]}', '{"a": "secret"}', "the required property 'x.b' is missing"),
        ('{"additionalProperties": false, "patternProperties": {"a": {}}}', '{"a": 1, "b": 2}', "property 'x.b'"),
        ('{"properties": {"exclusiveMinimum": false}}', '{"exclusiveMinimum": "secret"}', "its schema forbids"),
        ('{"type": "date"}', '"secret"', "not valid JSON Schema"),
        ('{"pattern": "("}', '"secret"', "not valid JSON Schema"),
        ('{"required": true}', "{}", "not valid JSON Schema"),
        ('{"$ref": "#/definitions/absent"}', "1", "not within that schema"),
    ],
)
def test_invalid_values_are_explained_but_not_quoted(rule, value, fault):
    is_passed, found = verdicts(rule, value)

    assert not is_passed
    assert fault in found
    assert "secret" not in found


@pytest.mark.parametrize(("draft", "is_valid"), [("draft-04", True), ("draft/2020-12", False)])
def test_the_named_draft_decides_which_keywords_count(draft, is_valid):
    rule = '{"prefixItems": [{"type": "string"}]}'
    is_passed, fault = verdicts(rule, "[1]", **{"$schema": f"https://json-schema.org/{draft}/schema"})

    assert (is_passed, fault is None) == (is_valid, is_valid)


def test_a_reference_is_never_fetched(tmp_path):
    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    requests = []
    (tmp_path / "any.json").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        addresses = [f"http://127.0.0.1:{server.server_port}/any.json", (tmp_path / "any.json").as_uri()]
        found = [verdicts(json.dumps({"$ref": each}), "1", **{"$schema": each}) for each in addresses]
        server.shutdown()

    assert requests == []
    assert found == [(False, f"its schema refers to {each!r}, which is not within that schema") for each in addresses]
