import time
from concurrent.futures import ThreadPoolExecutor

import pytest

UPSERT = """MERGE INTO {} t USING (SELECT 1 AS id) s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (1, 1)"""


@pytest.fixture(autouse=True)
def _tables(sql):
    sql("CREATE TABLE t (id INT, n INT)", "CREATE TABLE u (id INT, n INT)")


@pytest.fixture
def background():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def state(sql, transaction):
    return sql.column("state", f"DESCRIBE TRANSACTION {transaction}")[0]


@pytest.mark.parametrize(
    ("ending", "outcome", "rows"),
    [("COMMIT", "committed", 1), ("CREATE SCHEMA s", "committed", 1), ("ROLLBACK", "rolled back", 0)],
)
def test_endings(sql, other, ending, outcome, rows):
    sql("BEGIN", UPSERT.format("t"))
    transaction = sql.value("SELECT CURRENT_TRANSACTION()")
    assert (state(other, transaction), other("SELECT * FROM t")) == ("running", [])
    assert sql(ending, "SELECT CURRENT_TRANSACTION()") == [(None,)]
    assert (state(other, transaction), other.value("SELECT COUNT(*) FROM t")) == (outcome, rows)


def test_a_failed_statement_leaves_the_transaction_open(sql):
    sql("BEGIN")
    sql.error("INSERT INTO t VALUES ('x', 1)")
    sql(UPSERT.format("t"))
    sql.error("SELECT nope FROM t")
    assert sql("COMMIT", "SELECT * FROM t") == [(1, 1)]


def test_commit_fails_if_duckdb_has_discarded_earlier_work(sql):
    sql("BEGIN", UPSERT.format("t"))
    sql.error("INSERT INTO t VALUES ('x', 1)")
    assert sql.error("COMMIT").code == 670
    assert sql("SELECT * FROM t") == []


def test_aborting_from_another_session_frees_the_table(sql, other):
    sql("BEGIN", UPSERT.format("t"))
    transaction = sql.value("SELECT CURRENT_TRANSACTION()")
    other(f"SELECT SYSTEM$ABORT_TRANSACTION({transaction})", UPSERT.format("t"))
    assert sql.error("COMMIT").code == 670
    assert (state(other, transaction), other("SELECT * FROM t")) == ("rolled back", [(1, 1)])


def test_writers_and_ddl_queue(warehouse, connect, sql, background):
    def work(number):
        session = connect(warehouse)
        for round_number in range(5):
            session("CREATE SCHEMA IF NOT EXISTS s", "CREATE TABLE IF NOT EXISTS s.t (id INT, n INT)")
            session(f"ALTER TABLE s.t ADD COLUMN c{number}_{round_number} INT")
            session("BEGIN", UPSERT.format("s.t").replace("INSERT", "INSERT (id, n)"), "COMMIT")

    list(background.map(work, range(4)))
    assert sql("SELECT id, n FROM s.t") == [(1, 20)]


def test_a_merge_never_works_from_an_outdated_snapshot(sql, other):
    sql("BEGIN", UPSERT.format("u"))
    other(UPSERT.format("t"))
    assert sql.error(UPSERT.format("t")).transient


def test_nor_does_a_select_within_a_transaction(sql, other):
    sql("BEGIN", UPSERT.format("u"))
    assert sql("SELECT * FROM t") == []
    other(UPSERT.format("t"))
    assert sql("SELECT * FROM u") == [(1, 1)]
    assert sql.error("SELECT 1 FROM u WHERE id IN (SELECT id FROM t)").transient
    assert sql.error("SELECT * FROM t").transient
    assert sql("ROLLBACK", "BEGIN", "SELECT * FROM t") == [(1, 1)]


def test_a_deadlock_fails_one_side(sql, other, background):
    sql("BEGIN", UPSERT.format("t"))
    other("BEGIN", UPSERT.format("u"))
    waiting = background.submit(sql, UPSERT.format("u"))
    time.sleep(0.1)
    assert other.error(UPSERT.format("t")).code == 625
    other("ROLLBACK")
    assert waiting.result() == [(1, 0)]


@pytest.mark.parametrize("slow", [UPSERT.format("u"), "SELECT SUM(a.n * b.n * c.n) FROM t a, t b, t c"])
def test_close_interrupts_a_statement(sql, other, background, slow):
    sql("INSERT INTO t VALUES (1, 1)", *["INSERT INTO t SELECT * FROM t"] * 13)
    other("BEGIN", UPSERT.format("u"))
    running = background.submit(sql.error, slow)
    time.sleep(0.1)
    sql.session.close()
    assert running.result(timeout=2).code == 604
    assert sql.error("SELECT 1").code == 390111
