"""Real client programs against the server."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import sqlalchemy


def run(server, program, *arguments, script=None):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | {"PGPASSWORD": server.password, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        [program, *arguments], env=environment, input=script, capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def driver(pattern, name):
    return next(Path("/usr").glob(pattern), None) or pytest.skip(f"PostgreSQL's {name} driver is not installed")


def test_psql(server):
    script = "\\dt\n\\d staff\n\\d stores\n\\d+ reports.regions\n\\dn\n\\l\nFROM duckmine.help('tree');"
    printed = run(server, "psql", "-XAt", f"postgresql://duckmine@127.0.0.1:{server.port}/shop", script=script)
    for line in ("main|customers|table", "skills|text[]", "rent|numeric(8,2)|||1.5", "region|text", "max_depth"):
        assert line in printed
    printed = run(server, "psql", "-X", f"postgresql://duckmine@127.0.0.1:{server.port}/shop", script="\\d staff")
    for line in ("PRIMARY KEY, btree (store, id)", '"by_hiring" btree (hired)', "REFERENCES stores(id)", "id > 0"):
        assert line in printed


def test_sqlalchemy(server):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: server.connect(autocommit=False))
    about = sqlalchemy.inspect(engine)
    assert {"main", "reports"} <= set(about.get_schema_names())
    with server.connect() as client:
        assert sorted(about.get_table_names()) == sorted(name for (name,) in client.execute("SHOW TABLES"))
    assert about.get_view_names("reports") == ["regions"]
    columns = [(each["name"], str(each["type"]), each["nullable"]) for each in about.get_columns("stores")]
    assert columns == [("id", "INTEGER", False), ("name", "TEXT", False), ("rent", "NUMERIC(8, 2)", True)]
    assert about.get_pk_constraint("staff")["constrained_columns"] == ["store", "id"]
    [key] = about.get_foreign_keys("staff")
    assert (key["constrained_columns"], key["referred_table"], key["referred_columns"]) == (["store"], "stores", ["id"])
    assert [each["column_names"] for each in about.get_indexes("staff")] == [["hired"]]
    assert [each["column_names"] for each in about.get_unique_constraints("stores")] == [["name"]]
    assert about.get_table_comment("stores") == {"text": "Where we sell"}
    customers = sqlalchemy.Table("customers", sqlalchemy.MetaData(), autoload_with=engine)
    with engine.connect() as con:
        assert con.scalar(sqlalchemy.select(customers.c.region).where(customers.c.id == 2)) == "south"
    engine.dispose()


def test_jdbc(server):
    jar, check = driver("share/java/postgresql.jar", "JDBC"), Path(__file__).parent / "clients/JdbcCheck.java"
    printed = run(server, "java", "-cp", jar, check, f"jdbc:postgresql://127.0.0.1:{server.port}/shop")
    assert dict(line.split(": ") for line in printed.splitlines()) == {
        "catalogs": "shop",
        "schemas": "information_schema main pg_catalog reports",
        "tables": "staff null stores Where we sell",
        "columns": "id int4 name text rent numeric",
        "primary": "store 1 id 2",
        "foreign": "store stores",
        "indexes": "store id hired",
        "types": "true",
        "scored": "[true 41.99 2026-10-03 [2002]]",
        "error": "42P01",
        "between": "1",
        "paged": str(sum(range(50_000))),
    }


@pytest.mark.parametrize("cursors", [0, 1])
def test_odbc(server, cursors):
    library = driver("lib/*/odbc/psqlodbcw.so", "ODBC")
    address = (
        f"Driver={library};Server=127.0.0.1;Port={server.port};Database=shop;Uid=duckmine;UseDeclareFetch={cursors}"
    )
    script = "help\nhelp stores\nSELECT id, duckmine.predict('churn', p) FROM prospects p\n"
    printed = run(server, "isql", "-b", "-v", "-d|", "-k", address, script=script)
    for line in ("main|customers|TABLE", "stores|rent|2|numeric|8|", "2001|0", "2002|1"):
        assert line in printed
