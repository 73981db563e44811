import pytest

ROWS = "SELECT * FROM t ORDER BY id"
BAD_ROWS = "VALUES (1, 'long'), (2, 'x'), (3, 'y'), (4, 'long'), (NULL, 'z'), (100, 'z')"
ICEBERG = "ALTER SCHEMA public SET DEFAULT_METADATA_WRITE_FORMAT = 'ICEBERG'"


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        (f"INSERT OVERWRITE INTO t {BAD_ROWS}", [(2, "x"), (3, "y")]),
        (f"INSERT OVERWRITE INTO t SELECT * FROM {BAD_ROWS}", [(2, "x"), (3, "y")]),
        ("INSERT INTO t (v) VALUES ('x')", [(1, "a"), (2, "b")]),
        ("UPDATE t SET v = IFF(id = 1, 'long', 'x')", [(1, "a"), (2, "x")]),
        (
            f"""MERGE INTO t USING (SELECT column1 AS id, column2 AS v FROM {BAD_ROWS}) s ON t.id = s.id
            WHEN MATCHED AND s.id > 0 THEN UPDATE SET v = s.v WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v)""",
            [(1, "a"), (2, "x"), (3, "y")],
        ),
    ],
)
def test_error_logging_leaves_out_bad_rows_unless_the_session_opts_out(sql, statement, rows):
    sql("CREATE TABLE t (id NUMBER(2) NOT NULL, v VARCHAR(3))", "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    sql("ALTER TABLE t SET ERROR_LOGGING = TRUE", "ALTER SESSION SET OPT_OUT_ERROR_LOGGING = TRUE")
    assert sql.error(statement).code > 100_000
    assert sql("ALTER SESSION UNSET OPT_OUT_ERROR_LOGGING", statement, ROWS) == rows


def test_a_session_can_opt_out_at_login(warehouse, sql):
    sql("CREATE TABLE t (id INT NOT NULL) ERROR_LOGGING = TRUE")
    assert sql.column("error_logging", "SHOW TABLES") == ["ON"]
    assert sql("INSERT INTO t VALUES (NULL)") == [(0,)]
    session = warehouse.connect(parameters={"opt_out_error_logging": "true", "AUTOCOMMIT": True})
    with pytest.raises(Exception, match="non-nullable"):
        session.execute("INSERT INTO t VALUES (NULL)")


def test_iceberg_as_the_default_format(sql):
    sql("CREATE TABLE old (a INT)")
    assert sql.error(ICEBERG).code == 1008
    sql("ALTER DATABASE local SET CATALOG = 'SNOWFLAKE'", ICEBERG)
    sql("CREATE TABLE a (a INT)", "CREATE TRANSIENT TABLE b (a INT)", "CREATE TEMPORARY TABLE c (v VARIANT)")
    sql("ALTER TABLE a ADD b INT", "ALTER ICEBERG TABLE a ADD c INT", "ALTER TABLE c ADD b INT")
    assert sql.column("is_iceberg", "SHOW TABLES") == ["Y", "Y", "N", "N"]
    assert sql.error("CREATE TABLE v (v VARIANT)").code == 2
    assert sql.error("ALTER TABLE old ADD b INT").code == 2
    sql("ALTER SCHEMA public SET ICEBERG_VERSION_DEFAULT = 3", "CREATE TABLE v (v VARIANT)")


def test_show_parameters_gives_the_level_that_set_each(sql):
    show = "SHOW PARAMETERS LIKE 'default_metadata%' IN SCHEMA local.s"
    sql("CREATE SCHEMA s DEFAULT_DDL_COLLATION = 'en'")
    assert sql(show) == [("DEFAULT_METADATA_WRITE_FORMAT", "SNOWFLAKE", "SNOWFLAKE", "")]
    sql("ALTER DATABASE local SET DEFAULT_METADATA_WRITE_FORMAT = iceberg CATALOG = 'SNOWFLAKE'")
    assert sql(show) == [("DEFAULT_METADATA_WRITE_FORMAT", "ICEBERG", "SNOWFLAKE", "DATABASE")]
    assert sql("SHOW PARAMETERS LIKE 'DEFAULT_DDL%' IN SCHEMA") == [("DEFAULT_DDL_COLLATION", "en", "", "SCHEMA")]
    assert sql("SHOW PARAMETERS") == [("OPT_OUT_ERROR_LOGGING", "false", "false", "")]
    assert sql.error("ALTER SESSION SET DEFAULT_DDL_COLLATION = 'en'").code == 1008
    assert sql.error("ALTER SESSION SET OPT_OUT_ERROR_LOGGING = 3").code == 1008
