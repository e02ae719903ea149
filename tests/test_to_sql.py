"""Exported queries against `score`, row for row, on the real databases."""

import json
import sqlite3
from datetime import date, time

import duckdb
import pytest
from model_tables import EXPORTED, mixed, train
from serving import INITDB, real_postgres

import duckmine
from duckmine.database.text import identifier


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        mixed(connection, "people")
        mixed(connection, "others", 200, seed=1, towns=("O'Brien", "x\\y", "Zürich", "never seen"))
        connection.execute("""UPDATE others SET "order" = ['nan', 'inf', '-inf'][id + 1]::FLOAT WHERE id < 3""")
        yield connection


@pytest.fixture(scope="module")
def postgres():
    if INITDB is None:
        pytest.skip("PostgreSQL's server programs are not installed")
    with real_postgres() as connection:
        yield connection


def in_duckdb(request, table, query):
    with duckdb.connect() as plain:
        plain.from_arrow(table.to_arrow_table()).to_table("others")
        return plain.sql(query).fetchall()


def in_sqlite(request, table, query):
    def stored(value):
        return json.dumps(value) if isinstance(value, list) else str(value) if isinstance(value, date | time) else value

    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE others ({', '.join(map(identifier, table.columns))})")
    insert = f"INSERT INTO others VALUES ({', '.join('?' * len(table.columns))})"
    database.executemany(insert, [list(map(stored, row)) for row in table.fetchall()])
    return database.execute(query).fetchall()


def in_postgres(request, table, query):
    database = request.getfixturevalue("postgres")
    types = (str(each).replace("FLOAT", "REAL").replace("DOUBLE", "FLOAT8") for each in table.types)
    columns = (f"{identifier(name)} {column_type}" for name, column_type in zip(table.columns, types, strict=True))
    database.execute(f"DROP TABLE IF EXISTS others; CREATE TABLE others ({', '.join(columns)})")
    database.cursor().executemany(
        f"INSERT INTO others VALUES ({', '.join(['%s'] * len(table.columns))})", table.fetchall()
    )
    return database.execute(query).fetchall()


DATABASES = {"duckdb": in_duckdb, "sqlite": in_sqlite, "postgres": in_postgres}


def assert_agrees(request, con, model, dialect, source="others", label=None):
    expected = model.score(source, label, con=con).order("id").fetchall()
    query = model.to_sql(source, label, dialect, con=con)
    found = sorted(DATABASES[dialect](request, con.table("others"), query), key=lambda row: row[0])
    assert len(found[0]) == len(expected[0])
    for ours, theirs in zip(expected, found, strict=True):
        close = [pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value for value in ours[-3:]]
        assert list(theirs[-3:]) == close


@pytest.mark.parametrize("dialect", DATABASES)
@pytest.mark.parametrize("case", EXPORTED)
def test_every_method(request, con, case, dialect):
    assert_agrees(request, con, train(con, case), dialect, label="top" if case.endswith("tier") else None)


@pytest.mark.parametrize("dialect", DATABASES)
def test_a_very_deep_tree_a_thousand_trees_and_costs(request, con, dialect):
    stripes = 'SELECT range AS "a.b", range % 2 = 0 AS y FROM range(-550, 550)'
    deep = duckmine.tree(stripes, "y", prune=False, con=con)
    assert deep.summary == "1,100 leaves"
    many = duckmine.boost("people", "left", ["order"], trees=1100, max_leaves=2, early_stopping=False, con=con)
    costly = duckmine.forest("people", "tier", ["order", "shop"], trees=9, costs={"top": 4}, con=con)
    for model in (deep, many, costly):
        assert_agrees(request, con, model, dialect, "SELECT * FROM others WHERE id > 5;")
