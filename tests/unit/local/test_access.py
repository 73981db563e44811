import pytest

MERGE = "MERGE INTO t USING (SELECT 1 AS n) ON id = n WHEN MATCHED THEN UPDATE SET id = n"


@pytest.fixture
def second(sql, other):
    sql("CREATE TABLE t (id INT)", "CREATE ROLE second")
    other("USE ROLE second")
    return other


def test_a_role_that_was_not_created_may_do_anything(sql):
    sql("CREATE TABLE t (id INT)", "USE ROLE anyone", "ALTER TABLE t ADD b INT", "GRANT SELECT ON TABLE t TO x")


def test_the_table_of_another_role_is_hidden_but_takes_its_name(second):
    assert second("SHOW TABLES") == second("SHOW COLUMNS IN SCHEMA local.public") == []
    assert second.error("SELECT * FROM t").code == 2003
    assert second.error("CREATE TABLE IF NOT EXISTS t (id INT)").code == 3041
    second("DROP TABLE IF EXISTS t", "CREATE TABLE own (id INT)", "ALTER TABLE own ADD b INT")


def test_a_grant_allows_only_what_it_names(sql, second):
    sql("GRANT INSERT ON TABLE t TO ROLE second")
    second("CREATE TABLE IF NOT EXISTS t (id INT)", "INSERT INTO t VALUES (1)")
    assert second.column("owner", "SHOW TABLES") == ["LOCAL"]
    refused = [
        "SELECT * FROM t",
        MERGE,
        "UPDATE t SET id = 2",
        "DELETE FROM t",
        "TRUNCATE t",
        "INSERT OVERWRITE INTO t VALUES (1)",
        "ALTER TABLE t ADD b INT",
        "DROP TABLE t",
        "CREATE OR REPLACE TABLE t (id INT)",
    ]
    assert {statement: second.error(statement).code for statement in refused} == dict.fromkeys(refused, 3001)
    sql("GRANT SELECT, UPDATE ON TABLE t TO ROLE public")
    assert second(MERGE, "SELECT * FROM t") == [(1,)]


def test_only_the_owner_of_a_managed_schema_may_grant(sql, second):
    sql("CREATE SCHEMA managed WITH MANAGED ACCESS")
    second("CREATE TABLE managed.own (id INT)", "CREATE TABLE public.own (id INT)")
    second("GRANT SELECT ON TABLE public.own TO ROLE reader", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
    for target in ("SELECT ON TABLE managed.own", "SELECT ON ALL TABLES IN SCHEMA managed", "USAGE ON SCHEMA managed"):
        assert second.error(f"GRANT {target} TO ROLE reader").code == 3102
    assert sql("SHOW GRANTS ON TABLE public.t") == []
    sql("ALTER SCHEMA managed DISABLE MANAGED ACCESS")
    second("GRANT SELECT ON TABLE managed.own TO ROLE reader")
