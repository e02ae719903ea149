"""Queries, values and transactions through the server, with psycopg and with libpq's own calls."""

import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest
from psycopg import errors
from serving import serving

import duckmine
from duckmine.functions import FUNCTIONS

ENDLESS = "SELECT sum(hash(range)) FROM range(100000000000)"
RULES = "FROM duckmine.rules('sales', basket := 'receipt', item := 'product')"
VALUES = [
    *(True, False, -2, 70_000, -(2**63), 1.5e300, float("-inf"), "", 'O\'Brien \\ "Zürich" {NULL}', b"\0\xff\\", b""),
    *map(Decimal, ["0.00", "-12345.678", "0.0001", "100000000", "0.000000012"]),
    *(date(1999, 12, 31), clock(23, 59, 1, 5), datetime(1969, 7, 20, 20, 17, 0, 1), datetime(2026, 1, 1, tzinfo=UTC)),
    *(timedelta(days=-3, seconds=90_000, microseconds=7), UUID(int=2**127 + 5)),
]


@pytest.fixture
def client(server):
    with server.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def writable(shop_file, tmp_path_factory):
    with serving(shutil.copy(shop_file, tmp_path_factory.mktemp("writable")), "--write") as running:
        yield running


def one(client, query, *values):
    return client.execute(query, values or None).fetchone()[0]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("marker", ["%t", "%b"])
def test_values_come_back_as_they_went(client, marker, binary):
    client.execute("SET TIME ZONE 'Asia/Kolkata'")
    for value in VALUES:
        query = f"SELECT v, [v, NULL], [v][:0], CASE WHEN false THEN [v] END FROM (SELECT unnest([{marker}, NULL]) v)"
        rows = client.execute(query, [value], binary=binary).fetchall()
        assert rows == [(value, [value, None], [], None), (None, [None, None], [], None)]
        if not isinstance(value, str):  # psycopg sends a list of text untyped.
            assert one(client, f"SELECT {marker}", [value, None]) == [value, None]


@pytest.mark.parametrize("binary", [False, True])
def test_types_that_postgres_lacks(client, binary):
    expected = {
        "255::UTINYINT": 255,
        "18446744073709551615::UBIGINT": 2**64 - 1,
        "170141183460469231731687303715884105727": 2**127 - 1,
        "{'a': [1]}": {"a": [1]},
        "[[1], []]": [[1], []],
        "MAP {'k': 2}": {"k": 2},
        "'[1]'::JSON": [1],
        "'b'::ENUM('a', 'b')": "b",
        "'101'::BIT": "101",
        "'01:00:00+02'::TIMETZ": "01:00:00+02",
        "[1, 2]::INT[2]": [1, 2],
        "'2020-01-02 03:04:05'::TIMESTAMP_NS": datetime(2020, 1, 2, 3, 4, 5),
        "INTERVAL 14 MONTHS": timedelta(days=425),
        "NULL": None,
    }
    assert client.execute(f"SELECT {', '.join(expected)}", binary=binary).fetchone() == tuple(expected.values())


def test_untyped_parameters_are_read_as_postgres_reads_them(client):
    assert one(client, "SELECT count(*) FROM customers WHERE id < 3 AND region = ANY(%s)", ["west", "a,b"]) == 1
    offers = one(client, "SELECT duckmine.recommend(%s, %s::TEXT[])", RULES, ["gin"])
    assert "tonic water" in [offer["item"] for offer in offers]
    assert one(client, "SELECT %s", "{not an array}") == "{not an array}"
    assert one(client, "SELECT %s::TIMESTAMP", "2020-01-01 10:00:00+05") == datetime(2020, 1, 1, 10)
    assert one(client, "SELECT %s::TIMESTAMPTZ", "2020-01-01 10:00:00+05") == datetime(2020, 1, 1, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("FROM customers WHERE age = %s", ["30.5"]),
        ("FROM customers WHERE age BETWEEN 1 AND %s", ["3.05e1"]),
        ("FROM customers WHERE %(age)s IS NULL OR age = %(age)s", {"age": "30.5"}),
        ("FROM customers WHERE region <> 'é' AND age + %s > %s", [-1, "30.5"]),
        ("FROM duckmine.score(%s, 'customers') WHERE age = %s", ["churn", "30.5"]),
        ("DECLARE c CURSOR FOR FROM customers WHERE age = %s", ["30.5"]),
    ],
)
def test_a_fraction_in_text_is_refused_for_an_integer(client, query, values):
    with pytest.raises(errors.InvalidTextRepresentation, match="not a valid bigint"):
        client.execute(query, values)


def test_a_fraction_in_text_is_never_rounded(client):
    assert one(client, "SELECT 1.2::DECIMAL(4, 1) = %s", "1.24") is False
    assert one(client, "SELECT 1.2::DECIMAL(4, 1) = %s", "1.20") is True
    assert one(client, "SELECT 3 * %s", "0.5") == 1.5
    assert one(client, "SELECT 30 < %s::FLOAT8", "30.4") is True
    assert client.execute("SELECT %s, '1.5' = %s", ["1.50", "1.50"]).fetchall() == [("1.50", False)]
    assert client.execute("SELECT 31 = %s", ["31"]).fetchall() == [(True,)]
    for described_as in (20, 25):  # bigint and text
        assert client.pgconn.exec_params(b"SELECT 31 = $1", [b"30.5"], [described_as]).error_field(ord("C")) == b"22P02"
    with pytest.raises(errors.IndeterminateDatatype):
        client.execute(f"SELECT {', '.join(['%s'] * 101)}", ["0.5"] * 101)


def test_decimals_in_binary_are_those_in_text(client):
    rng = random.Random(0)
    numbers = [rng.randrange(-(10**9), 10**9) * 10 ** rng.randrange(20) for _ in range(300)]
    query = f"SELECT n, n::DECIMAL(38, 0) * 0.000000001 FROM unnest({numbers}) t(n)"
    assert client.execute(query, binary=True).fetchall() == client.execute(query).fetchall()


def test_scores_are_those_in_process(client, shop_file):
    query = "SELECT prediction, probability, duckmine.explain('churn', s) FROM duckmine.score('churn', 'prospects') s"
    with duckmine.connect(shop_file, read_only=True) as con:
        expected = con.execute(query).fetchall()
    result = client.execute(query)
    assert result.fetchall() == expected
    assert [column.type_display for column in result.description] == ["bool", "float8", "text"]


def test_the_manual_s_examples(client):
    client.execute(f"CREATE TEMP TABLE cross_sell AS {RULES}")
    for name in ("itemsets", "recommend", "predict", "reasons", "to_sql", "evaluate", "describe"):
        assert client.execute(FUNCTIONS[name].example).fetchall()
    assert one(client, "SELECT count(*) FROM duckmine.score(%s, %s)", "churn", "FROM prospects LIMIT 3") == 3


def test_describe_does_not_execute(writable):
    with writable.connect() as client:
        libpq = client.pgconn
        libpq.prepare(b"add", b"INSERT INTO stores (id, name) VALUES ($1, $2) RETURNING rent")
        about = libpq.describe_prepared(b"add")
        assert [about.param_type(0), about.param_type(1), about.fname(0), about.ftype(0)] == [23, 25, b"rent", 1700]
        libpq.prepare(b"endless", ENDLESS.encode())
        assert libpq.describe_prepared(b"endless").nfields == 1
        assert one(client, "SELECT count(*) FROM stores") == 0
        assert libpq.exec_prepared(b"add", [b"1", b"Leeds"]).get_value(0, 0) == b"1.50"
        for query, state in [("(1, 'York')", "23505"), ("(2, NULL)", "23502"), ("('x', 'York')", "22P02")]:
            with pytest.raises(errors.lookup(state)):
                client.execute(f"INSERT INTO stores (id, name) VALUES {query}")


@pytest.mark.parametrize(
    "query, state, words",
    [
        ("SELEC 1", "42601", "SELEC"),
        ("SELECT FROM WHERE", "42601", "syntax"),
        ("FROM nowhere", "42P01", "nowhere"),
        ("SELECT nothing_here FROM sales", "42703", "nothing_here"),
        ("SELECT no_such(1)", "42883", "no_such"),
        ("DELETE FROM sales", "25006", "read-only"),
        ("FROM duckmine.tree('customers', target := 'churnd')", "22023", "^target is 'churnd'.*'churned'"),
        ("SELECT CASE WHEN range > 300000 THEN error('late') END FROM range(400000)", "22023", "late"),
        ("SET client_encoding = 'LATIN1'", "55P02", "UTF8"),
    ],
)
def test_errors_have_their_sqlstate(client, query, state, words):
    with pytest.raises(errors.lookup(state), match=words):
        client.execute(query)
    assert one(client, "SELECT 1") == 1


def test_results_stream_and_cursors_interleave(client):
    with client.transaction(), client.cursor("huge") as huge, client.cursor("small") as small:
        small.execute("FROM range(%s)", [40_000])
        assert small.fetchmany(2) == [(0,), (1,)]
        huge.execute("FROM range(1000000000000)")
        assert huge.fetchmany(2) == [(0,), (1,)]
        assert small.fetchall() == [(number,) for number in range(2, 40_000)]


def test_cancel_and_timeout(client):
    timer = threading.Timer(0.5, client.cancel)
    timer.start()
    with pytest.raises(errors.QueryCanceled):
        client.execute(ENDLESS)
    timer.join()
    with pytest.raises(errors.QueryCanceled):
        client.execute(f"SET LOCAL statement_timeout = '100ms'; {ENDLESS}")
    assert one(client, "SHOW statement_timeout") == "0"


def test_settings_are_each_client_s_own(client, server):
    client.execute("SET search_path TO reports, public; SET TimeZone = 'Asia/Tokyo'; CREATE TEMP TABLE mine (a INT)")
    assert one(client, "SELECT count(*) FROM regions") == 4
    assert client.info.parameter_status("TimeZone") == one(client, "SHOW TIME ZONE") == "Asia/Tokyo"
    with server.connect(options="-c statement_timeout=5s -c TimeZone=UTC") as other:
        assert one(other, "SELECT current_setting('statement_timeout')") == "5s"
        assert one(other, "SELECT current_schema()") == "main"
        assert one(other, "SELECT TIMESTAMPTZ '2020-01-01 00:00:00+00'::TEXT") == "2020-01-01 00:00:00+00"
    client.execute("DISCARD ALL")
    for table in ("regions", "mine"):
        with pytest.raises(errors.UndefinedTable):
            client.execute(f"FROM {table}")


@pytest.mark.parametrize(("zone", "offset"), [("GMT-05:30", "+05:30"), ("UTC+2", "-02"), ("Etc/GMT+2", "-02")])
def test_a_zone_s_offset_has_postgres_s_sign(client, zone, offset):
    client.execute(f"SET TIME ZONE '{zone}'")
    assert one(client, "SELECT TIMESTAMPTZ '2020-01-01 00:00:00+00'::TEXT").endswith(offset)


def test_asking_for_read_only_is_never_ignored(client):
    client.execute("SET default_transaction_read_only = t")
    with pytest.raises(errors.InvalidParameterValue, match="on or off"):
        client.execute("SET default_transaction_read_only = ture")
    with pytest.raises(errors.ReadOnlySqlTransaction):
        client.execute("CREATE TEMP TABLE scratch (n INT)")


def test_transactions(writable):
    with writable.connect() as client, writable.connect(autocommit=False) as other:
        client.execute("CREATE TABLE log (n INT)")
        assert one(other, "SELECT count(*) FROM log") == 0
        with pytest.raises(errors.UndefinedTable):
            client.execute("INSERT INTO log VALUES (0); FROM nowhere")
        with client.transaction():
            with pytest.raises(errors.UndefinedTable), client.transaction():
                client.execute("INSERT INTO log VALUES (0); FROM nowhere")
            with client.transaction():
                assert client.execute("INSERT INTO log VALUES (%s), (2)", [1]).rowcount == 2
            assert one(other, "SELECT count(*) FROM log") == 0
        assert one(other, "SELECT list(n ORDER BY n) FROM log") == [1, 2]

        client.execute("BEGIN; INSERT INTO log VALUES (3); SAVEPOINT s; INSERT INTO log VALUES (4)")
        with pytest.raises(errors.FeatureNotSupported):
            client.execute("ROLLBACK TO s")
        with pytest.raises(errors.InFailedSqlTransaction):
            client.execute("SELECT 1")
        assert client.execute("COMMIT").statusmessage == "ROLLBACK"
        with pytest.raises(errors.ReadOnlySqlTransaction):
            client.execute("BEGIN READ ONLY; WITH gone AS (DELETE FROM log RETURNING n) FROM gone")
        client.execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; FROM log")
        other.cursor().executemany("INSERT INTO log VALUES (%s)", [[5], [6]])
        other.commit()
        assert one(client, "SELECT count(*) FROM log") == 2
        client.execute("COMMIT")
        assert one(client, "SELECT count(*) FROM log") == 4


def test_clients_score_at_once(server):
    def scores(_):
        with server.connect() as client:
            return client.execute("SELECT duckmine.probability('churn', p) FROM prospects p ORDER BY id").fetchall()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(scores, range(16))) == [scores(0)] * 16


def test_a_kill_in_mid_training_loses_nothing_committed(shop_file, tmp_path):
    file = shutil.copy(shop_file, tmp_path)
    with serving(file, "--write") as server, server.connect() as client:
        client.execute("CREATE TABLE kept AS FROM duckmine.tree('customers', target := 'churned', max_depth := 2)")
        many = "SELECT c.* FROM customers c, range(300)"
        forest = f"duckmine.forest('{many}', target := 'churned', trees := 1000)"
        client.pgconn.send_query(f"CREATE OR REPLACE TABLE kept AS FROM {forest}".encode())
        time.sleep(1)
        client.pgconn.consume_input()
        assert client.pgconn.is_busy(), "The training ended before the kill."
        server.process.kill()
        server.process.wait()
        client.close()
    with duckmine.connect(file) as con:
        assert con.execute("SELECT method FROM kept").fetchall() == [("tree",)]
        assert len(duckmine.score("kept", "customers", con=con)) == 2000


def test_catalog_names_are_postgres_s(client):
    query = """
        SELECT format_type(atttypid, atttypmod), atttypid::regtype, attrelid::regclass, 'int4'::regtype::text,
            json_build_object('column', attname COLLATE "default")
        FROM pg_attribute WHERE attrelid = 'main.stores'::regclass AND attname OPERATOR(pg_catalog.~) '^re'
    """
    assert client.execute(query).fetchall() == [("numeric(8,2)", "numeric", "stores", "integer", {"column": "rent"})]
    types = "SELECT data_type FROM information_schema.columns WHERE table_name = 'staff' ORDER BY ordinal_position"
    assert [name for (name,) in client.execute(types)] == ["bigint", "integer", "ARRAY", "timestamp without time zone"]


def test_keywords_for_the_time_work_in_a_catalog_query(client):
    names = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "current_catalog"]
    plain, translated = (client.execute(f"SELECT {', '.join(names)}, {last}") for last in ("''", "version()"))
    assert [column.name for column in translated.description[:-1]] == names
    assert [each.type_code for each in translated.description] == [each.type_code for each in plain.description]


def test_an_empty_query(client):
    assert client.pgconn.exec_(b" ; -- nothing").status == psycopg.pq.ExecStatus.EMPTY_QUERY
