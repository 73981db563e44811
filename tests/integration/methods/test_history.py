"""A row for each distinct version of a key."""

from tests.support.tap import OBJECT, TEXT, activate_version, record, records, schema, verbatim

VERSIONED = schema({"v": TEXT})


def test_a_record_that_differs_only_in_spelling_or_metadata_adds_nothing(local):
    declared = schema({"o": OBJECT, "_sdc_lsn": TEXT})
    for lsn, spelling in [("1", '{"a":1,"b":2}'), ("2", '{"b": 2, "a": 1}')]:
        row = record({"id": 1, "o": verbatim(spelling), "_sdc_lsn": lsn})
        local.load([declared, row], load_method="history", add_metadata_columns=True)

    assert local.rows("_sdc_lsn, _sdc_valid_to") == [("1", None)]


def test_an_upserted_table_can_start_a_history_but_not_lose_it_by_default(local):
    local.load([VERSIONED, record({"id": 1, "v": "a"})])
    local.load([VERSIONED, record({"id": 1, "v": "b"})], load_method="history")

    assert "holds a history" in local.fail([VERSIONED, record({"id": 1, "v": "c"})]).error
    assert local.rows("v, _sdc_valid_from IS NULL, _sdc_valid_to IS NULL") == [("a", True, False), ("b", False, True)]


def test_a_new_table_version_closes_the_rows_that_it_lacks(local):
    first = [record({"id": n}, version=1) for n in (1, 2)]
    messages = [VERSIONED, *first, record({"id": 1}, version=2), activate_version(2), *records({"id": 2})]
    local.load(messages, load_method="history", activate_version=True)

    assert local.rows("id, _sdc_table_version, _sdc_valid_to IS NULL") == [(1, 2, True), (2, None, True), (2, 1, False)]
    (_, start, end), (_, next_start, _) = local.rows("id, _sdc_valid_from, _sdc_valid_to")[1:]
    assert start < end < next_start


def test_a_history_needs_a_key(local):
    error = local.fail([schema(keys=[])], load_method="history", primary_key_required=False).error

    assert "its load_method needs" in error
