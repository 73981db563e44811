import pytest

from target_snowflake.local import LocalWarehouse

SETUP = (
    "CREATE TABLE t (id INT, email VARCHAR, note VARCHAR)",
    "INSERT INTO t VALUES (1, 'a@x', 'one'), (2, 'b@x', 'two')",
    "USE ROLE admin",
    """CREATE MASKING POLICY hide AS (val STRING) RETURNS STRING ->
        CASE WHEN CURRENT_ROLE() IN ('ADMIN') THEN val ELSE '***' END COMMENT = 'For text'""",
    "CREATE ROW ACCESS POLICY odd AS (n NUMBER) RETURNS BOOLEAN -> IS_ROLE_IN_SESSION('ADMIN') OR n % 2 = 1;",
    "CREATE TAG pii",
    "ALTER TAG pii SET MASKING POLICY hide",
    "USE ROLE loader",
)
MASK_EMAIL = "ALTER TABLE t MODIFY COLUMN email SET MASKING POLICY hide"
HIDE_ROWS = "ALTER TABLE t ADD ROW ACCESS POLICY odd ON (id)"
ROWS = "SELECT * FROM t ORDER BY id, note"
POLICIES = "TABLE(local.information_schema.policy_references(REF_ENTITY_NAME => 't', REF_ENTITY_DOMAIN => 'table'))"
TAGS = """TABLE(information_schema.tag_references_all_columns('local.public."T"', 'TABLE'))"""


@pytest.fixture
def loader(sql):
    sql(*SETUP)
    return sql


def stored(sql, query=ROWS):
    return sql("USE ROLE admin", query)


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("UPDATE t SET note = email WHERE id = 1", [(1, "a@x", "***"), (2, "b@x", "two")]),
        ("UPDATE t AS w SET email = w.email WHERE email = '***'", [(1, "***", "one"), (2, "***", "two")]),
        ("DELETE FROM t WHERE email = 'a@x'", [(1, "a@x", "one"), (2, "b@x", "two")]),
        ("INSERT OVERWRITE INTO t SELECT * FROM t WHERE id = 1", [(1, "***", "one")]),
        (
            "MERGE INTO t USING t AS s ON t.id = s.id + 1 WHEN MATCHED THEN UPDATE SET note = s.email || t.email",
            [(1, "a@x", "one"), (2, "b@x", "******")],
        ),
        (
            (
                "MERGE INTO t USING (SELECT 'a@x' AS email) s ON t.email = s.email "
                "WHEN NOT MATCHED THEN INSERT (id, email) VALUES (3, s.email)"
            ),
            [(1, "a@x", "one"), (2, "b@x", "two"), (3, "a@x", None)],
        ),
    ],
)
def test_every_read_sees_the_mask(loader, statement, rows):
    assert loader(MASK_EMAIL, ROWS) == [(1, "***", "one"), (2, "***", "two")]
    loader(statement)
    assert stored(loader) == rows


def test_a_tag_masks_the_columns_of_its_type_in_later_tables(loader):
    loader("ALTER SCHEMA public SET TAG pii = 'yes'", "CREATE TEMPORARY TABLE w (id INT)", "ALTER TABLE w ADD s TEXT")
    assert loader("INSERT INTO w VALUES (1, 'new')", "SELECT * FROM w") == [(1, "***")]
    assert loader("ALTER SCHEMA public UNSET TAG pii", "SELECT * FROM w") == [(1, "new")]


def test_a_row_access_policy_hides_rows_from_every_statement(loader):
    assert loader(HIDE_ROWS, "ALTER TABLE t RENAME COLUMN id TO k", "SELECT k FROM t") == [(1,)]
    assert loader("UPDATE t SET note = 'new' WHERE k = 2 OR k = 1") == [(1, 0)]
    assert loader("DELETE FROM t") == [(1,)]
    assert loader("MERGE INTO t USING (SELECT 2 AS n) ON k = n WHEN NOT MATCHED THEN INSERT (k) VALUES (n)") == [(1,)]
    assert loader.error("ALTER TABLE t DROP COLUMN k").code == 2
    assert loader("ALTER TABLE t DROP ROW ACCESS POLICY odd", "SELECT note FROM t ORDER BY 1") == [("two",), (None,)]


def test_describe_shows_only_a_policy_that_is_set_directly(loader):
    loader(MASK_EMAIL, "ALTER TABLE t SET TAG pii = 'yes'")
    assert loader.column("policy name", "DESCRIBE TABLE t") == [None, "LOCAL.PUBLIC.HIDE", None]
    loader("ALTER TABLE t ALTER email UNSET MASKING POLICY")
    assert loader.column("policy name", "DESCRIBE TABLE t") == [None, None, None]


def test_policy_references_shows_a_role_only_the_policies_that_it_may_apply(loader):
    query = f"SELECT policy_kind, ref_column_name, tag_name FROM {POLICIES} ORDER BY 1, 2"
    masks = [("MASKING_POLICY", "EMAIL", None), ("MASKING_POLICY", "NOTE", "PII")]
    assert loader(MASK_EMAIL, HIDE_ROWS, "ALTER TABLE t SET TAG pii = 'yes'", query) == []
    assert loader("GRANT APPLY MASKING POLICY ON ACCOUNT TO ROLE loader", query) == masks
    assert stored(loader, query) == [*masks, ("ROW_ACCESS_POLICY", None, None)]


def test_tag_references_shows_the_nearest_setting_of_each_tag(loader):
    loader("ALTER DATABASE local SET TAG pii = 'all'", "ALTER TABLE t MODIFY COLUMN email SET TAG pii = 'own'")
    assert loader(
        f"SELECT r.column_name, tag_value, level FROM {TAGS} r WHERE column_name <> 'ID' "
        f"UNION ALL SELECT ref_column_name, policy_name, NULL FROM {POLICIES}"
    ) == [("EMAIL", "own", "COLUMN"), ("NOTE", "all", "DATABASE")]


def test_what_is_refused(loader):
    expected = {
        "ALTER TABLE t MODIFY COLUMN id SET MASKING POLICY hide": 2023,
        "ALTER TABLE t MODIFY COLUMN note SET MASKING POLICY odd": 2003,
        "ALTER TABLE t SET TAG nope = ''": 2003,
        "ALTER TAG pii SET MASKING POLICY hide": 2002,
        "CREATE MASKING POLICY p AS (a TEXT, b INT) RETURNS TEXT -> a": 2,
        "CREATE MASKING POLICY p AS (a TEXT) RETURNS TEXT -> b": 904,
        f"SELECT * FROM {POLICIES.replace('local', 'elsewhere')}": 2003,
        f"SELECT * FROM {TAGS.replace('public', 'elsewhere')}": 2003,
    }
    assert {statement: loader.error(statement).code for statement in expected} == expected


def test_policies_and_tags_are_kept_in_the_file(tmp_path, connect):
    with LocalWarehouse(tmp_path / "kept.duckdb") as warehouse:
        connect(warehouse)(*SETUP, MASK_EMAIL, HIDE_ROWS, "ALTER TABLE t ALTER note SET TAG pii = ''")
    with LocalWarehouse(tmp_path / "kept.duckdb") as warehouse:
        assert connect(warehouse)(ROWS) == [(1, "***", "***")]
