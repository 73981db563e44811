"""A source database with awkward values, changes to it, and the comparison of its tables with the loaded ones."""

from datetime import datetime

from tests.support.tap import exact_json

FIRST_ROWS = r"""
CREATE SCHEMA shop;
CREATE TABLE shop.orders (id bigint PRIMARY KEY, total numeric(12,2), placed_at timestamptz, paid boolean,
                          extras jsonb, note text, contract text);
-- Kept out of line, so that the log omits it from an update that leaves it alone.
ALTER TABLE shop.orders ALTER contract SET STORAGE EXTERNAL;
INSERT INTO shop.orders
SELECT n, n / 100.0, timestamptz '2024-03-30 12:00Z' + n * interval '1 minute 0.000001 seconds', n % 2 = 0,
       jsonb_build_object('lines', jsonb_build_array(n, null, 'a"b')),
       (ARRAY['', '\N', 'NULL', NULL, E'two\r\nlines', ' C:\new "x" ', 'Zoë 😀'])[n % 7 + 1],
       CASE WHEN n <= 10 THEN repeat(md5(n::text), 300) END
FROM generate_series(1, 2000) n;
INSERT INTO shop.orders (id) VALUES (9007199254740993);

CREATE TABLE shop.stock (id text PRIMARY KEY, units integer, revision integer NOT NULL);
INSERT INTO shop.stock VALUES ('a', 1, 1), ('b', 2, 2);

CREATE TABLE shop.countries (id text PRIMARY KEY, name text);
INSERT INTO shop.countries VALUES ('CI', 'Côte d''Ivoire'), ('YU', 'Yugoslavia');

SELECT pg_create_logical_replication_slot('pipelinewise_postgres', 'wal2json');
"""
CHANGES = """
UPDATE shop.orders SET paid = NOT paid, total = total + 0.1 WHERE id <= 700;
UPDATE shop.orders SET note = NULL, extras = NULL WHERE id = 5;
DELETE FROM shop.orders WHERE id % 10 = 3;
INSERT INTO shop.orders (id, note) VALUES (3, 'back again'), (5000, 'short-lived'), (5001, '');
DELETE FROM shop.orders WHERE id = 5000;
UPDATE shop.stock SET units = 10, revision = 3 WHERE id = 'a';
DELETE FROM shop.countries WHERE id = 'YU';
INSERT INTO shop.countries VALUES ('RS', 'Serbia');
"""
REPLICATION = {
    "shop-orders": {"replication-method": "LOG_BASED"},
    "shop-stock": {"replication-method": "INCREMENTAL", "replication-key": "revision"},
    "shop-countries": {"replication-method": "FULL_TABLE"},
}


def assert_tables_are_equal(postgres, snowflake):
    for table, columns in {"stock": "id, units, revision", "countries": "id, name"}.items():
        assert list(map(list, snowflake.rows(columns, table.upper()))) == postgres.rows(columns, f"shop.{table}")
    plain = "id, total, paid, note, contract"
    source = postgres.rows(f"{plain}, extras, placed_at AT TIME ZONE 'UTC'", "shop.orders")
    loaded = snowflake.rows(f"{plain}, extras, placed_at", "ORDERS")
    assert [(*rest, exact_json(extras), moment) for *rest, extras, moment in loaded] == [
        (*rest, moment and datetime.fromisoformat(moment)) for *rest, moment in source
    ]
