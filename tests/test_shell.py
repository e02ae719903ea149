import csv
import re
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import duckdb
import pytest

from duckmine.cli.main import main

CSV = "receipt,product\n1,007\n1,7\n2,007\n2,7\n3,1.10\n3,1.1\n"
COLUMNS = ["--basket", "receipt", "--item", "product"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(CSV)
    return tmp_path


@pytest.fixture
def shell(capsys):
    def run(*arguments, status=0):
        assert main(arguments) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_codes_stay_as_written(shell):
    printed = shell("rules", "sales.csv", *COLUMNS)
    assert "007 => 7" in printed and "1.10 => 1.1" in printed and "4 rows" in printed


def test_nothing_is_taken_for_a_comment_or_a_query(shell, folder):
    (folder / "with tax.csv").write_text("receipt,product\n1,'007'\n#2,007\n" + "3,a\n" * 30_000 + '4,"x, y"\n')
    printed = shell("itemsets", "with tax.csv", *COLUMNS)
    assert "4 rows" in printed and "0.25" in printed and "x, y" in printed


def test_a_shortened_table_says_so(shell):
    assert "4 rows; the first 1 are shown" in shell("rules", "sales.csv", *COLUMNS, "--rows", "1")


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("saved.csv", f"Sales in May,\n{CSV}".encode("utf-16"), []),
        ("saved.csv", f"receipt,product\n{CSV}".encode(), ["--skip", "1"]),
        ("saved.export", CSV.replace(",", "~").encode("cp500"), ["--delimiter", "~", "--encoding", "cp500"]),
        ("saved.csv", CSV.replace(",", "\t").encode(), ["--delimiter", r"\t"]),
    ],
)
def test_flags_reach_the_reader(shell, folder, name, content, flags):
    (folder / name).write_bytes(content)
    assert shell("rules", name, *COLUMNS, *flags) == shell("rules", "sales.csv", *COLUMNS)


def test_a_file_of_baskets_needs_no_column_names(shell, folder):
    (folder / "carts.csv").write_text("007,7\n007,7\n1.10,1.1\n")
    assert shell("rules", "carts.csv", "--layout", "baskets") == shell("rules", "sales.csv", *COLUMNS)


def test_a_failed_write_leaves_the_old_file(shell, folder, monkeypatch):
    def fill_the_disk(_, path):
        Path(path).write_text("antecedent,conse")
        raise OSError("No space left on device")

    (folder / "out.csv").write_text("old")
    (folder / "out.csv").chmod(0o600)
    with monkeypatch.context() as patched:
        patched.setattr(duckdb.DuckDBPyRelation, "write_csv", fill_the_disk)
        assert "No space" in shell("rules", "sales.csv", *COLUMNS, "--output", "out.csv", status=2)
    assert (folder / "out.csv").read_text() == "old"
    assert sorted(path.name for path in folder.iterdir()) == ["out.csv", "sales.csv"]
    shell("rules", "sales.csv", *COLUMNS, "--output", "out.csv")
    assert len((folder / "out.csv").read_text().splitlines()) == 5
    assert (folder / "out.csv").stat().st_mode & 0o777 == 0o600


def test_no_written_cell_is_a_formula(shell, folder):
    (folder / "odd.csv").write_text("receipt,product\n1,=A1\n1,@B\n2,+C\n2,-D\n")
    shell("rules", "odd.csv", *COLUMNS, "--output", "rules.csv")
    shell("sql", """SELECT ' =1' AS "=name", CAST('=x' AS ENUM('=x')) e, -2 n""", "--output", "query.csv")
    cells = [cell for row in csv.reader((folder / "rules.csv").read_text().splitlines()) for cell in row]
    assert "'=A1 => @B" in cells and not [cell for cell in cells if cell.startswith(tuple("=@+-"))]
    assert (folder / "query.csv").read_text() == "'=name,e,n\n' =1,'=x,-2\n"


def test_numbers_that_are_text_get_no_apostrophe(shell):
    assert shell("sql", "SELECT '-1,50' a, '-1.5E-3' b, '-1-2' c", "--output", "-") == 'a,b,c\n"-1,50",-1.5E-3,\'-1-2\n'


def test_text_inside_other_types_is_no_formula(shell):
    query = "SELECT '=1'::BLOB a, '=1'::VARIANT b, union_value(t := '=1') c"
    assert shell("sql", query, "--output", "-") == "a,b,c\n'=1,'=1,'=1\n"


def test_output_never_replaces_a_file_of_the_glob(shell, folder):
    before = (folder / "sales.csv").read_text()
    assert "also an input" in shell("rules", "sal*.csv", *COLUMNS, "--output", "sales.csv", status=2)
    assert (folder / "sales.csv").read_text() == before


def test_results_go_to_files_and_tables(shell):
    shell("rules", "sales.csv", *COLUMNS, "--output", "r.parquet", "--db", "shop.duckdb", "--save", "my rules")
    assert duckdb.sql("SELECT count(*) FROM 'r.parquet'").fetchall() == [(4,)]
    assert "007 => 7" in shell("recommend", "my rules", "--db", "shop.duckdb", "--items", "007,x")
    assert shell("sql", "--db", "shop.duckdb", 'SELECT count(*) n FROM "my rules"', "--output", "-") == "n\n4\n"


def test_save_replaces_a_table_only_when_told(shell):
    shell("sql", "--db", "shop.duckdb", "CREATE TABLE sales AS FROM 'sales.csv'")
    command = ["itemsets", "sales", *COLUMNS, "--db", "shop.duckdb", "--save", "sales"]
    assert "--replace" in shell(*command, status=2)
    assert "receipt" in shell("sql", "--db", "shop.duckdb", "FROM sales")
    shell(*command, "--replace")
    assert "support" in shell("sql", "--db", "shop.duckdb", "FROM sales")


def test_items_stay_text_in_a_spreadsheet_and_a_terminal(shell, folder):
    (folder / "odd.csv").write_text("receipt,product\n1,=1+1\n1,-5\n2,[bold]x\n2,\x1b[2J\n")
    rows = list(csv.reader(shell("cooccurrence", "odd.csv", *COLUMNS, "--output", "-").splitlines()))
    assert ["-5", "'=1+1"] in [row[:2] for row in rows]
    printed = shell("cooccurrence", "odd.csv", *COLUMNS)
    assert "[bold]x" in printed and "\x1b" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rule"], "did you mean 'rules'"),
        (["rules", "sales.csv", *COLUMNS, "--min-suport", "1"], "did you mean '--min-support'"),
        (["rules", "sales.csv", *COLUMNS, "--min-support", "1%"], "min_support is '1%'"),
        (["rules", "absent.csv", *COLUMNS], "absent.csv"),
        (["rules", "sales", *COLUMNS, "--db", "absent.duckdb"], "no such file"),
        (["rules", "sales.csv", *COLUMNS, "--output", "sales.csv"], "also an input"),
        (["rules", "FROM 'sales.csv'", *COLUMNS, "--output", "sales.csv"], "also an input"),
        (["rules", "sales.csv", *COLUMNS, "--save", "r"], "needs --db"),
        (["rules"], "needs source"),
        (["sql", "SELEC 1"], "syntax error"),
    ],
)
def test_mistakes_get_a_sentence_and_change_nothing(shell, folder, arguments, message):
    assert message in shell(*arguments, status=2)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("sales.csv", CSV)]


def test_long_work_shows_progress_and_stops_on_ctrl_c():
    endless = "SELECT range AS b, 1 AS i FROM range(100000000000000) WHERE hash(range) = 1"
    with subprocess.Popen(
        [sys.executable, "-m", "duckmine", "rules", endless, "--basket", "b", "--item", "i"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert re.search("running the query|reading, 0 row", process.stderr.readline())
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%Y-%m-%dT%H:%M:%S"])
def test_dates_in_any_spelling_give_the_same_model(shell, folder, spelling):
    def write(name, spelling, days):
        rows = (f"{date(2024, month, day):{spelling}},{month > 2}\n" for month in range(1, 6) for day in range(1, days))
        (folder / name).write_text("day,y\n" + "".join(rows))
        return "tree", name, "--target", "y"

    assert shell(*write("local.csv", spelling, 20)) == shell(*write("iso.csv", "%Y-%m-%d", 20))
    assert "add --dates day or --dates month" in shell(*write("local.csv", "%m/%d/%Y", 10), status=2)
    assert shell(*write("local.csv", "%m/%d/%Y", 10), "--dates", "month") == shell(*write("iso.csv", "%F", 10))
