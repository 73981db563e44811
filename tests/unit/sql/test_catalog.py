"""Replies that real accounts are reported to give, and the local warehouse does not."""

import json

import pytest

from target_snowflake.errors import ConfigError, WarehouseError
from target_snowflake.identifiers import TableName
from target_snowflake.transport.named_format import choose_format
from target_snowflake.transport.parquet import Parquet
from target_snowflake.warehouse.catalog import Catalog, find_file_format

REPLIES = {
    """SHOW TABLES LIKE 'T%' IN SCHEMA "S\"""": [{"name": "T", "database_name": "DB"}],
    'SHOW COLUMNS IN TABLE "DB"."S"."T"': [{"table_name": "T", "column_name": "A", "data_type": '{"type":"DATE"}'}],
    'SHOW PRIMARY KEYS IN TABLE "DB"."S"."T"': [{"table_name": "T", "column_name": "A", "key_sequence": 1}],
}


def crowded_schema(sql):
    if sql not in REPLIES:
        raise WarehouseError("The result set size exceeded the max number of rows.", code=90153)
    return REPLIES[sql]


def formats_in(*schemas):
    rows = [
        {"database_name": "DB", "schema_name": schema, "name": "F", "type": "CSV", "format_options": json.dumps({})}
        for schema in schemas
    ]
    return lambda _: rows


def test_a_schema_that_show_refuses_as_too_large_is_read_table_by_table():
    table = Catalog(crowded_schema).table(TableName("S", "T"))
    assert (list(table.columns), table.primary_key) == (["A"], ("A",))


def test_a_table_that_cannot_be_listed_is_not_taken_for_missing():
    with pytest.raises(WarehouseError):
        Catalog(crowded_schema).table(TableName("S", "U"))


@pytest.mark.parametrize(
    ("name", "schemas", "chosen"),
    [(("F",), ["A"], "A"), (("F",), ["A", "PUBLIC"], "PUBLIC"), (("A", "F"), ["A", "B", "PUBLIC"], "A")],
)
def test_a_short_name_of_a_format_is_completed(name, schemas, chosen):
    assert find_file_format(formats_in(*schemas), name)[0] == ("DB", chosen, "F")


@pytest.mark.parametrize(("name", "words"), [(("F",), "Several schemas"), (("C", "F"), "does not exist")])
def test_no_format_is_guessed(name, words):
    with pytest.raises(ConfigError, match=words):
        find_file_format(formats_in("A", "B"), name)


def test_a_formats_keywords_may_be_in_lower_case():
    options = {"TYPE": "csv", "COMPRESSION": "gzip", "ESCAPE": "none", "FIELD_OPTIONALLY_ENCLOSED_BY": '"'}
    assert choose_format(("F",), options, compress=False).is_gzipped
    assert isinstance(choose_format(("F",), {"TYPE": "parquet"}, compress=True), Parquet)
