"""What the server refuses, and that a client who misbehaves harms no other."""

import random
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress

import psycopg
import pytest
from psycopg import errors
from pygwire import messages as pg
from serving import serving

from duckmine.cli.main import main
from duckmine.server import limits, parameters
from duckmine.server.failures import Failure
from duckmine.server.pg_types import BY_OID
from duckmine.server.wire import Gone, Wire


@pytest.fixture(scope="module")
def small(shop_file, tmp_path_factory):
    """Writable, with a password of its own making and room for two."""
    file = shutil.copy(shop_file, tmp_path_factory.mktemp("small"))
    with serving(file, "--write", "--max-connections", 2, password="") as running:
        running.file = file
        yield running


def connect_when_free(server):
    for _ in range(100):
        with suppress(psycopg.OperationalError):
            return server.connect()
        time.sleep(0.1)
    return server.connect()


def logged_in_socket(server):
    client = connect_when_free(server)
    raw = socket.fromfd(client.fileno(), socket.AF_INET, socket.SOCK_STREAM)
    raw.settimeout(20)
    return client, raw


def answer_to(raw, data):
    received = b""
    with raw, suppress(ConnectionError):
        raw.sendall(data)
        with suppress(OSError):
            raw.shutdown(socket.SHUT_WR)
        while chunk := raw.recv(1 << 16):
            received += chunk
    return received


@pytest.mark.parametrize("wrong", [{"password": "guess"}, {"user": "someone"}])
def test_login_needs_the_name_and_password(server, wrong):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        server.connect(**wrong)


def test_clients_reach_only_the_data(small, tmp_path):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    refused = [
        f"FROM '{tmp_path}/secret.csv'",
        f"FROM duckmine.tree('{tmp_path}/secret.csv', target := 'a')",
        f"FROM read_blob('{small.file}')",
        f"COPY sales TO '{small.file}'",
        f"WITH c AS (COPY sales TO '{small.file}') SELECT 1",
        f"EXPLAIN ANALYZE COPY sales TO '{small.file}'",
        f"EXPORT DATABASE '{tmp_path}/out'",
        "ATTACH ':memory:' AS other",
        "DETACH duckmine",
        "LOAD json",
        "PRAGMA version",
        "SET threads = 1",
        "SET GLOBAL TimeZone = 'UTC'",
        "EXPLAIN (ANALYZE) SET TimeZone = 'UTC'",
        "CALL enable_logging()",
        'FROM system.main."ENABLE_LOGGING" /* gap */ ()',
        "FROM `enable_logging`()",
        "FROM enable_logging\u00a0()",
        "DROP MACRO duckmine.predict",
        "CREATE TEMP MACRO error(text) AS NULL",
        "CREATE TABLE duckmine.main.mine (a INT)",
        "CREATE SCHEMA duckmine",
        "SELECT __duckmine_wait(1)",
        'SELECT (1)."__DuckMine_wait"()',
        "FROM query('SELECT __duck' || 'mine_wait(1)')",
        "FROM duckmine.describe('SELECT __duck' || 'mine_wait(1)')",
        "SELECT duckmine.predict('FROM enable_' || 'logging()', p) FROM prospects p",
    ]
    with connect_when_free(small) as client:
        for query in refused:
            with pytest.raises(psycopg.Error) as refusal:
                client.execute(query)
            assert refusal.match("not allowed|disabled by|read-only|no setting|invisible space"), query
        assert client.execute("SELECT count(duckmine.predict('churn', p)) FROM prospects p").fetchone() == (20,)
        assert client.execute("SELECT '__duckmine; copy' AS query").fetchone() == ("__duckmine; copy",)
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


def test_a_client_that_vanishes_gives_back_its_place_and_its_writes(small):
    client, raw = logged_in_socket(small)
    with connect_when_free(small) as other:
        with pytest.raises(psycopg.OperationalError, match="max-connections"):
            small.connect()
        client.execute("BEGIN; DELETE FROM sales")
        raw.sendall(pg.Query("SELECT sum(hash(range)) FROM range(1000000000000)").to_wire())
        raw.close()
        client.close()
        connect_when_free(small).close()
        assert other.execute("UPDATE sales SET product = product").rowcount > 8000


def test_clients_that_stall_hold_up_no_other(server):
    client, raw = logged_in_socket(server)
    raw.sendall(pg.Query("FROM range(1000000000000)").to_wire())
    silent = [socket.create_connection(("127.0.0.1", server.port), 20) for _ in range(limits.LOGINS_AT_ONCE + 5)]
    with server.connect() as other:
        assert other.execute("SELECT count(*) FROM duckmine.score('churn', 'prospects')").fetchone() == (20,)
    for each in (*silent, raw, client):
        each.close()


def test_an_internal_error_of_duckdb_stays_with_its_client(server):
    with server.connect() as client, server.connect() as other:
        with suppress(errors.InternalError):  # DuckDB 2.0.1 cannot write this number as a DECIMAL's text.
            client.execute("SELECT [CAST('-170141183460469231731687303715884105728' AS HUGEINT)]")
        assert other.execute("SELECT [1]").fetchone() == ([1],)


def test_a_login_has_one_deadline_however_it_trickles(monkeypatch):
    monkeypatch.setattr(limits, "LOGIN_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listening, socket.create_connection(listening.getsockname()) as slow:
        wire = Wire(listening.accept()[0])
        slow.sendall(b"\0\0")
        with pytest.raises(Gone):
            wire.receive(100, tagged=False)
        wire.close()


def test_an_oversized_message_is_refused_unread(server):
    client, raw = logged_in_socket(server)
    assert b"C08P01" in answer_to(raw, b"Q" + struct.pack("!I", limits.MESSAGE_BYTES + 1))
    client.close()


def mutated(rng, message):
    data = bytearray(message.to_wire())
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
    return bytes(data)


def test_fuzzed_messages_get_only_deliberate_answers(server):
    rng = random.Random(0)
    words = "select 1 $1 ( ) ; , ' set to show begin rollback savepoint explain fetch declare for close a pg_class from"
    names = ["", "a"]

    def text():
        return rng.choice(["SELECT $1", "FROM range(5)", " ".join(rng.choices(words.split(), k=rng.randrange(6)))])

    makers = [
        lambda: pg.Query(text()),
        lambda: pg.Parse(rng.choice(names), text(), rng.choices([0, 23, 1007, 1700], k=rng.randrange(2))),
        lambda: pg.Bind(*rng.choices(names, k=2), [rng.randrange(2)], [rng.randbytes(4)] * rng.randrange(2), []),
        lambda: pg.Describe(rng.choice("SP"), rng.choice(names)),
        lambda: pg.Execute(rng.choice(names), rng.randrange(3)),
        lambda: pg.Close(rng.choice("SP"), rng.choice(names)),
        pg.Sync,
        pg.Sync,
    ]
    login = [pg.StartupMessage({"user": "duckmine"}), pg.SASLInitialResponse("SCRAM-SHA-256", b"n,,n=,r=abc")]
    for _ in range(60):
        stranger = socket.create_connection(("127.0.0.1", server.port), 20)
        answer = answer_to(stranger, b"".join(mutated(rng, each) for each in [*login, pg.SASLResponse(b"c=biws,p=")]))
        assert pg.AuthenticationOk().to_wire() not in answer and b"CXX000" not in answer
        client, raw = logged_in_socket(server)
        messages = [rng.choice(makers)() for _ in range(40)]
        data = b"".join(each.to_wire() for each in messages[:30]) + b"".join(mutated(rng, m) for m in messages[30:])
        assert b"CXX000" not in answer_to(raw, data), messages
        client.close()
    with server.connect() as client, pytest.raises(errors.UndefinedTable):
        client.execute("FROM nowhere")


def test_fuzzed_parameters_are_read_or_refused():
    rng, refused = random.Random(0), 0
    for _ in range(5000):
        data = bytes(rng.choices(b'\0\0\0\1\xff{}",\\1x', k=rng.choice([0, 1, 2, 4, 8, 12, 16, 28])))
        try:
            parameters.value_of(data, rng.choice(list(BY_OID)), rng.random() < 0.5)
        except Failure:
            refused += 1
    assert 0 < refused < 5000


def test_tls(shop_file, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with serving(shop_file, "--certificate", certificate, "--key", key) as server:
        with server.connect(sslmode="verify-full", sslrootcert=certificate) as client:
            assert len(client.execute("FROM range(100000)").fetchall()) == 100_000
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            server.connect(sslmode="disable")
    assert server.process.returncode == 0


@pytest.mark.parametrize(
    "flags, words",
    [(["--host", "0.0.0.0"], "add --certificate"), (["--certificate", "none.pem"], "PEM"), (["--port", "-1"], "65535")],
)
def test_an_unsafe_start_is_refused(shop_file, capsys, flags, words):
    assert main(["serve", str(shop_file), *flags]) == 2
    assert words in capsys.readouterr().err


def test_only_serve_imports_the_server_s_dependencies():
    check = "import sys, duckmine.cli.main; assert not {'pygwire', 'sqlglot', 'dbt'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
