import csv
import gzip
import io
import json
import re
import subprocess
import sys
import tempfile
from datetime import date, datetime

import duckdb
import openpyxl
import pytest

import duckmine
from duckmine.calling.calls import prepared
from duckmine.functions import FUNCTIONS

NAMES = ["joined", "région", "lines", "fibre", "monthly_bill", "left"]
ROWS = [
    [
        date(2024, 1 + n % 12, 1 + n * 5 % 28),
        ["Zürich", "west, coast", "€uro"][n % 3],
        None if n == 7 else n % 4,
        n % 5 == 0,
        990 + n * 1.25,
        "gone" if n % 3 == 0 or n > 45 else "here",
    ]
    for n in range(60)
]
BASKETS = [["1", "20", "3"], ["1", "20"], ["3"], ["20", "3", "44", "1"], ["1", "20"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def truth(con):
    """A model of the rows, which reach it through no file."""
    import pyarrow as pa

    return duckmine.tree(pa.Table.from_pylist([dict(zip(NAMES, row, strict=True)) for row in ROWS]), "left", con=con)


@pytest.fixture(scope="module")
def read(con):
    """Gives a file's rows, but for their first cell, as a method gets them to learn from."""

    def rows(source):
        with prepared(FUNCTIONS["tree"], {"source": source, "target": "x"}, con) as call:
            return [row[1:] for row in con.sql(call.source).fetchall()]

    return rows


@pytest.fixture(scope="module")
def handed_on(con):
    """Gives the columns that a model does not know, as `score` gives them back."""
    model = duckmine.tree("SELECT range AS x, x > 4 AS y FROM range(10)", "y", con=con)
    return lambda source: [row[1:-3] for row in model.score(source, con=con).fetchall()]


def text(delimiter=",", day="%Y-%m-%d", number=str, names=NAMES, **dialect):
    def spelled(cell):
        return f"{cell:{day}}" if isinstance(cell, date) else number(cell) if isinstance(cell, float) else cell

    lines = io.StringIO()
    csv.writer(lines, delimiter=delimiter, lineterminator="\n", **dialect).writerows(
        [names, *(map(spelled, row) for row in ROWS)]
    )
    return lines.getvalue()


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def json_lines(names, rows):
    return "".join(json.dumps(dict(zip(names, row, strict=True)), default=str) + "\n" for row in rows)


def saved(name, content):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def in_format(ending, names, rows):
    if ending == "csv":
        return saved("f.csv", "".join(",".join(map(str, row)) + "\n" for row in [names, *rows]))
    return saved(f"f.{ending}", workbook(a=[names, *rows]) if ending == "xlsx" else json_lines(names, rows))


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "commas.csv": text(),
    "semicolons.csv": text(";"),
    "tabs.tsv": text("\t"),
    "quoted.CSV": text(quoting=csv.QUOTE_ALL),
    "bom.csv": text().encode("utf-8-sig"),
    "utf16.txt": text("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf16 without bom.csv": text().encode("utf-16-be"),
    "windows.csv": text(";").encode("cp1252"),
    "decomposed.csv": text().replace("ü", "u\u0308", 3).replace("é", "e\u0301"),
    "crlf.csv": text().replace("\n", "\r\n"),
    "cr.csv": text().replace("\n", "\r"),
    "mixed ends.csv": text().replace("\n", "\r\n", 9),
    "decimal comma.csv": text(";", "%d.%m.%Y", german),
    "quoted decimal comma.csv": text(number=lambda number: str(number).replace(".", ",")),
    "thousands.csv": text(number="{:,.2f}".format),
    "title.csv": 'Customers, "all" of them\n\n' + text(),
    "padded title.csv": "Customers;;;;;\nExported:;2024-05-01;;;;\n;;;;;\n" + text(";"),
    "sep.csv": "sep=;\n" + text(";"),
    "empty rows.csv": "\n" + text().replace("here\n", 'here\n\n  \n,,\n,,,,,\n"","","","","",""\n', 2) + "\n \n,,,,,",
    "spaced header.csv": text(names=[f" {name} " for name in NAMES]),
    "space after separator.csv": text("~").replace("west, coast", '"west, coast"').replace("~", ", "),
    "separator at the end.csv": text().replace("\n", ",\n"),
    "na.csv": text().replace(",,", ",NA,"),
    "month first.csv": text(day="%m/%d/%y"),
    "month name.csv": text(day="%B %d, %Y"),
    "short month name.csv": text(day="%d-%b-%y"),
    "sas and stata.csv": text(day="%d%b%Y"),
    "year first.csv": text(day="%Y/%m/%d 00:00"),
    "packed.csv.gz": gzip.compress(text(";").encode("cp1252")),
    "PACKED.CSV.GZ": gzip.compress(text().encode()),
    "odd [1] it's.csv": text(),
    "book.xlsx": workbook(a=[NAMES, *ROWS]),
    "titled book.xlsx": workbook(a=[[], [None, "Customers"], [], *([None, *row] for row in [NAMES, [], *ROWS])]),
    "records.jsonl": json_lines(NAMES, ROWS),
    "bom.json": f"[{','.join(json_lines(NAMES, ROWS).splitlines())}]".encode("utf-8-sig"),
    "windows records.ndjson": (json_lines(NAMES, ROWS) + "\n{}\n").replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_model_of_the_rows(con, truth, name):
    assert duckmine.tree(saved(name, FORMS[name]), "left", con=con).digest == truth.digest


@pytest.mark.parametrize("name", [name for name, form in FORMS.items() if isinstance(form, str) and "csv" in name])
def test_large_files_are_read_like_small_ones(con, truth, name, monkeypatch):
    monkeypatch.setattr("duckmine.files.cells._SMALL_BYTES", 0)
    monkeypatch.setattr("duckmine.files.text._BLOCK_BYTES", 7)
    monkeypatch.setattr("duckmine.files.columns._SAMPLE_ROWS", 1)
    assert duckmine.tree(saved(name, FORMS[name]), "left", con=con).digest == truth.digest


def test_a_glob_joins_files_of_different_forms(con, truth):
    header, *lines = text().splitlines(keepends=True)
    saved("part1.csv", header + "".join(lines[:20]))
    header, *lines = text(";").splitlines(keepends=True)
    saved("part2.csv", ("May\n" + header.upper() + "".join(lines[20:])).encode("utf-16"))
    assert duckmine.tree("part*.csv", "left", con=con).digest == truth.digest
    saved("part3.csv", text(names=[*NAMES[:-1], "stayed"]))
    with pytest.raises(duckmine.Error, match=r"Only one of .*part3\.csv has the column 'left'"):
        duckmine.tree("part*.csv", "left", con=con)


def test_a_model_scores_a_file_whose_header_is_spelled_otherwise(con, truth):
    names = [f" {name.upper().replace('_', ' ')} " for name in NAMES]
    expected = truth.predict(saved("a.csv", text()), con=con).tolist()
    assert truth.predict(saved("b.csv", text(names=names)), con=con).tolist() == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("fimi.dat", "".join(" ".join(basket) + " \n" for basket in BASKETS), {}),
        ("fimi.txt", "\r\n\r\n".join("  ".join(basket) for basket in BASKETS), {}),
        ("arules.csv", "\n".join(", ".join(basket) for basket in BASKETS), {}),
        ("quoted.basket", "\n".join(",".join(f'"{item}"' for item in basket) for basket in BASKETS), {}),
        ("padded.csv", "\n".join(";".join([*basket, "", "", ""][:4]) for basket in BASKETS), {"layout": "baskets"}),
        ("sheet.xlsx", workbook(a=[list(map(int, basket)) for basket in BASKETS]), {"layout": "baskets"}),
        ("spaced.jsonl", "\n".join(json.dumps([f" {item}" for item in basket]) for basket in BASKETS), {}),
        ("lists.jsonl", "\n".join(json.dumps(list(map(int, basket))) for basket in BASKETS), {}),
    ],
)
def test_a_basket_on_each_line(con, name, content, options):
    found = duckmine.itemsets(duckmine.read(saved(name, content), **options), min_count=3, engine="sql", con=con)
    assert sorted(found.select("items, count, support").fetchall()) == [
        (["1"], 4, 0.8),
        (["1", "20"], 4, 0.8),
        (["20"], 4, 0.8),
        (["3"], 3, 0.6),
    ]


def items(source, con, **arguments):
    found = duckmine.itemsets(source, min_count=1, max_length=1, engine="sql", con=con, **arguments)
    return {item: count for (item,), count in found.select("items, count").fetchall()}


@pytest.mark.parametrize("content", ["a,b,,\na,,,\nc,b,a,d\nb,c,,\n", "a,b\nb,c\nc,a\n", "a b\nc\n"])
def test_a_first_basket_is_not_taken_for_a_header(con, content):
    with pytest.raises(duckmine.Error, match="layout='baskets' or 'table'"):
        items(saved("a.csv", content), con)


def test_an_item_may_hold_the_delimiter(con):
    path = saved("a.basket", 'whole milk,"nuts, 5"" bag"\nwhole milk\n')
    assert items(path, con) == {"whole milk": 2, 'nuts, 5" bag': 1}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_codes_far_down_keep_their_spelling(con, read, ending):
    codes = ["85123A", "007", "12345678901234567891", "12E3", "0x1F", "+4930123456"]
    names = ["x", *"abcdef", "amount"]
    rows = [[n, *[85123] * 6, 3] for n in range(2500)] + [[1, *codes, 2.5]]
    path = in_format(ending, names, rows)
    first, *_, last = read(path)
    assert first == (*["85123"] * 6, 3) and last == (*codes, 2.5)
    assert items(path, con, basket="x", item="b") == {"85123": 2500, "007": 1}


@pytest.mark.parametrize(("ending", "count"), [("csv", 50_000), ("jsonl", 50_000), ("xlsx", 1500)])
def test_numbers_that_turn_to_text_are_refused(con, ending, count):
    path = in_format(ending, ["x", "y"], [[n % 3, n % 2] for n in range(count)] + [["unknown", 1]] * 1000)
    with pytest.raises(duckmine.Error, match=r"'x' holds 'unknown' among numbers; .* categorical"):
        duckmine.tree(path, "y", con=con)
    assert duckmine.tree(path, "y", categorical="x", con=con).rows == count + 1000


def test_a_workbook_keeps_every_digit_and_its_own_decimal_point(read):
    rows = [["x", "a", "b", "c"], [1, 1e-12, 1.234, datetime(2024, 1, 2, 3, 4)], [2, 0.123456789012, 2.345, None]]
    expected = [tuple(row[1:]) for row in rows[1:]]
    assert read(saved("a.xlsx", workbook(a=rows))) == read(duckmine.read("a.xlsx", decimal=",")) == expected


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("01/02/2024", "dates", {"day": date(2024, 2, 1), "month": date(2024, 1, 2)}),
        ("1-2-24 3:04 PM", "dates", {"day": datetime(2024, 2, 1, 15, 4), "month": datetime(2024, 1, 2, 15, 4)}),
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
    ],
)
def test_what_is_ambiguous_is_not_guessed(con, read, handed_on, cell, option, readings):
    path = saved("a.csv", f"x;v\n1;{cell}\n2;{cell}\n")
    with pytest.raises(duckmine.Error, match=rf"'v' holds '{cell}', whose .*duckmine\.read\(path, {option}="):
        duckmine.tree(path, "x", con=con)
    assert handed_on(path)[0] == (cell,)
    for choice, value in readings.items():
        assert read(duckmine.read(path, **{option: choice}))[0] == (value,)


@pytest.mark.parametrize("block", [1, 9, 1000])
def test_lines_inside_quotes_are_never_empty_rows(read, monkeypatch, block):
    monkeypatch.setattr("duckmine.files.text._BLOCK_BYTES", block)
    path = saved("a.csv", 'x,note\n1,5" disk\n,\n2,"a\n  \n,\n""\nb"\n \n"",""\n3,c\n')
    assert read(path) == [('5" disk',), ('a\n  \n,\n"\nb',), ("c",)]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_scoring_hands_on_cells_as_they_were_written(handed_on, ending):
    columns = [
        ("F", "F"),
        ("yes", "no"),
        ("15/03/85", "15/03/55"),
        ("555 123 456", "555 123 457"),
        ("192.168.100.200", "192.168.100.201"),
        ("1.1", "1.10"),
        ("1.5", "0.12345678901234567891"),
        ("1.5", "9007199254740993"),
        ("1", "+44"),
        ("1", "NA"),
        ("10:30", "11:15"),
        ("2024-01-31 10:00:00Z", "2024-01-31 10:00:00+02:00"),
    ]
    first, last = zip(*columns, strict=True)
    path = in_format(ending, ["x", *"abcdefghijkl"], [[1, *first]] * 600 + [[2, *last]])
    assert handed_on(path) == [first] * 600 + [last]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_scoring_hands_on_plain_values_with_their_types(handed_on, ending):
    rows = [(7, 0.1 + 0.7, date(2024, 1, 31), datetime(2024, 1, 31, 9, 30)), (-8, 2.0, *[date(2024, 2, 1)] * 2)]
    path = in_format(ending, ["x", *"abcde"], [[1, *row, "true"] for row in rows])
    assert handed_on(path) == [(*rows[0], True), (*rows[1][:3], datetime(2024, 2, 1), True)]


@pytest.mark.parametrize(("code", "number"), [("555 123 456", 555123456), ("192.168.100.200", 192168100200)])
def test_groups_of_digits_are_not_taken_for_millions(con, read, code, number):
    path = saved("a.csv", f"x,v,w\n1,{code},1.234\n")
    with pytest.raises(duckmine.Error, match=f"'v' holds '{code}', which may be a code or a number.*decimal="):
        read(path)
    assert read(duckmine.read(path, decimal=",")) == [(number, 1234)]
    with prepared(FUNCTIONS["tree"], {"source": path, "target": "x", "ignore": ["v"]}, con) as call:
        assert con.sql(call.source).fetchall() == [(1, code, 1.234)]
    assert read(saved("b.csv", "x;v\n" + f"1;{code}\n" * 600 + "1;950\n"))[0] == (number,)


@pytest.mark.parametrize("units", ["no.,name,pcs", ",,[kg]"])
def test_a_row_of_units_is_no_basket(con, units):
    path = saved("a.csv", f"Sales\nb,i,q\n{units}\n1,tea,1\n2,tea,3\n")
    for source in path, duckmine.read(path, skip=1):
        with pytest.raises(duckmine.Error, match="row of units"):
            items(source, con, basket="b", item="i")


@pytest.mark.parametrize("first", ["C1,jam", "guest,tea", "NA,jam"])
def test_an_odd_first_row_is_data(con, first):
    assert sum(items(saved("a.csv", f"b,i\n{first}\n1,tea\n2,tea\n"), con, basket="b", item="i").values()) == 3


@pytest.mark.parametrize("cells", ["€£¥", "½°±µ", "✓✗", "😀", "a" * 3000 + "é"], ids=lambda cells: cells[-4:])
def test_utf8_is_never_taken_for_another_encoding(read, cells):
    assert read(in_format("csv", ["x", "i"], enumerate(cells))) == [(cell,) for cell in cells]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("rows", [0, 300])
def test_one_accent_is_found_in_a_short_file_and_far_down(read, monkeypatch, encoding, rows):
    monkeypatch.setattr("duckmine.files.text._BLOCK_BYTES", 200)
    assert read(saved("a.csv", ("x,i\n" + "1,tea\n" * rows + "1,é\n").encode(encoding)))[-1] == ("é",)


def test_a_year_of_two_digits_may_come_last(read):
    assert read(saved("a.csv", "x,v\n1,31-01-24\n2,15-02-25\n")) == [(date(2024, 1, 31),), (date(2025, 2, 15),)]
    path = saved("b.csv", "x,v\n1,31-12-23\n2,31-12-24\n")
    assert read(duckmine.read(path, dates="day")) == [(date(2023, 12, 31),), (date(2024, 12, 31),)]


def test_a_row_that_only_resembles_the_header_is_data(read):
    assert read(duckmine.read(saved("a.csv", "x,v\n1,2\nx,v\nax,v\nx,va\n"), skip=2)) == [("v",), ("va",)]


@pytest.mark.parametrize("names", [["F", "NO", "T"], ["+1", "1"]])
def test_series_stay_apart_and_keep_their_names(con, names):
    path = in_format("csv", ["s", "t", "v"], [[name, date(2024, 1, n), n] for name in names for n in range(1, 20)])
    found = duckmine.forecast(path, "t", "v", 1, series="s", con=con)
    assert sorted(found.select("s").fetchall()) == [(name,) for name in names]


def test_other_cells_settle_a_doubt(read):
    lines = "x;a;b;c\n" + "1;1.234;01/02/2024;\n" * 600 + "1;5;01/13/2024;0,5\n"
    assert read(saved("a.csv", lines))[0] == (1234, date(2024, 1, 2), None)
    assert read(saved("b.csv", "x,a\n1,1.234\n")) == [(1.234,)]


def test_quantities_and_times_of_baskets_are_read_as_values(con):
    path = saved("a.csv", "c;i;q;t\n1;007;0,5;30.01.2024\n1;7;1;02.02.2024\n1;x;-1,5;02.02.2024\n")
    assert items(path, con, basket="c", item="i", quantity="q") == {"007": 1, "7": 1}
    found = duckmine.sequence_rules(path, "c", "i", "t", engine="sql", con=con)
    assert ("007 => 7", 3) in found.select("rule, median_gap").fetchall()


def test_what_was_assumed_is_said(con, caplog):
    path = saved("a.csv", "Mai\nb,i\n1,café\n".encode("cp1252"))
    assert items(path, con, basket="b", item="i") == {"café": 1}
    assert "cp1252, which gives 'café'" in caplog.text and "from 'Mai' on" in caplog.text
    path = saved("b.csv", "b,i\n1,чай\n".encode("cp1251"))
    assert items(duckmine.read(path, encoding="cp1251"), con, basket="b", item="i") == {"чай": 1}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", {}, "a.csv is empty"),
        ("a.csv", "x,y\n1,2\n3,4\n5\n", {}, "Row 4 of a.csv, '5', has fewer cells"),
        ("a.csv", "x,y\r\n1,2\n3,4\n5,6,7\n".encode("utf-16"), {}, "Row 4 of a.csv, '5,6,7', has more cells"),
        ("a.csv", "x,y\n1,2\n1,2,3\n" + "1,2\n" * 30_000, {}, "Row 3 of a.csv, '1,2,3', has more cells"),
        ("a.csv", "x,y\n" + "1,2\n" * 30_000 + "1\n", {}, "Row 30,002 of a.csv, '1', has fewer cells"),
        ("a.csv", 'x,y\n1,2\n3,"4\n5,6\n', {}, "quote that does not close"),
        ("a.csv", "1,2\n3,4\n", {}, "seems to have no header"),
        ("a.csv", "x,y\n1,2\n3,4\nTotal,6\n", {}, "row of totals"),
        ("a.csv.gz", gzip.compress(b"x,y\n" + b"1,2\n" * 300_000 + b"Total,6\n"), {}, "row of totals"),
        ("a.csv", "x,y\na,2\nSubtotal,2\nb,4\nSubtotal,4\nTotal (2 rows),6\n", {}, "row of totals"),
        ("a.csv", "x,y\n" + "a,b\n" * 300 + "x,y\na,c\n", {}, "repeats its header, 'x,y'"),
        ("a.csv", "x,y\r\na,b\r\n".encode("utf-8-sig") * 2, {}, "repeats its header"),
        ("a.csv", "x,y\n24-01-31,1\n24-02-15,2\n", {}, "'24-01-31', whose year may come first"),
        ("a.csv", "w,x,y\na,1,2\nb,3,4\n,Total,6\n", {}, "row of totals"),
        ("a.csv", "x,y\na,2\nb,4\nTotal,6\n,\n", {}, "row of totals, 'Total,6'"),
        ("a.csv", "x;y\na;2\nb;4\nTotal;6\n;\nPrinted on Monday, 9:00;\nPage 1\n", {}, "row of totals, 'Total;6'"),
        ("a.xlsx", workbook(a=[["x", "y"], ["a", 2], ["b", 4], ["Total", 6], [], ["Page 1"]]), {}, "row of totals"),
        ("a.csv", "x,y\n15/03/85,1\n15/03/55,2\n", {}, "'15/03/55', whose century is in doubt"),
        ("a.csv", "x,y\n15-Mar-85,1\n15-Mar-68,2\n", {}, "'15-Mar-68', whose century is in doubt"),
        ("a.csv", "x,y\n13/01/2024,1\n01/14/2024,2\n", {}, "among dates"),
        ("a.csv", "a,b\n1,2\n", {}, "no such column.*set skip or delimiter"),
        ("a.csv", "x,y\né,2\n", {"encoding": "ascii"}, "encoding is 'ascii', but that cannot read"),
        ("a.csv", "x,y\n1,2\n", {"encoding": "nonesuch"}, "encoding is 'nonesuch'"),
        ("a.csv", bytes(range(256)) * 9 + b"\x81", {}, "not text in UTF-8"),
        ("a.csv", "x,y\n1,2\n", {"dates": "year"}, "dates is 'year', but it must be 'day' or 'month'"),
        ("a.xlsx", "x,y\n1,2\n", {}, "cannot be read as a workbook"),
        ("a.xlsx", workbook(May=[["x"]], June=[["x"]]), {}, "sheets 'May', 'June'.*sheet='May'"),
        ("a.xlsx", workbook(May=[["x"]], June=[["x"]]), {"sheet": "Jun"}, "did you mean 'June'"),
        ("a.jsonl", '{"x": 1, "y": 2}\n{"x": 1, "y\n', {}, "a.jsonl.*one JSON object on each line"),
        ("a.jsonl", '{"x": 1, "y": 2}\n{"X": 1, "y": 2}\n', {}, "in two ways"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_refusals(con, name, content, options, message):
    with pytest.raises(duckmine.Error, match=message):
        duckmine.tree(duckmine.read(saved(name, content), **options), "y", con=con)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(r"2024-(..)-(..)", r"45\1\2", "needs dates"), (r"2024-(0.)-(..)", r"\2/\1/24", "among dates")],
)
def test_a_model_refuses_dates_that_it_would_misread(con, truth, old, new, message):
    with pytest.raises(duckmine.Error, match=message):
        truth.predict(saved("a.csv", re.sub(old, new, text())), con=con)


def test_a_table_may_be_named_like_a_file_of_baskets(con):
    con.execute("CREATE TABLE basket AS SELECT 1 AS b, 'a' AS i")
    assert items("main.basket", con, basket="b", item="i") == {"a": 1}


def test_a_sheet_is_chosen_by_name(read):
    path = saved("a.xlsx", workbook(May=[["x", "v"], [1, 5]], June=[["x", "v"], [1, 6]]))
    assert read(duckmine.read(path, sheet="june")) == [(6,)]


def test_a_clean_file_streams_and_is_not_copied(monkeypatch):
    duckdb.sql("SELECT range % 3 > 0 AS b, range % 3 AS i, md5(i::TEXT) AS x FROM range(1500000)").write_csv("big.csv")
    monkeypatch.setattr(tempfile, "TemporaryDirectory", None)
    with duckmine.connect(config={"memory_limit": "48MB", "threads": 1, "temp_directory": ""}) as con:
        model = duckmine.tree("SELECT range % 3 AS i, i > 0 AS b FROM range(30)", "b", con=con)
        assert model.confusion("big.csv", con=con).fetchall() == [(False, False, 500_000), (True, True, 1_000_000)]


def test_a_plain_file_loads_no_other_reader():
    code = (
        "import duckmine, sys; duckmine.itemsets('a.csv', 'b', 'i', engine='sql');"
        "print({'charset_normalizer', 'python_calamine'} & set(sys.modules))"
    )
    saved("a.csv", "b,i\n1,é\n")
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_reading_leaves_a_transaction_open_and_no_copy_behind(folder, monkeypatch):
    (scratch := folder / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with duckmine.connect() as con:
        con.execute("BEGIN; CREATE TABLE t AS SELECT 1")
        assert items(saved("a.csv", "b,i\r\n \n1,a\n".encode("utf-16")), con, basket="b", item="i") == {"a": 1}
        assert con.sql("SHOW TABLES").fetchall() == [("t",)]
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("name", ["commas.csv", "windows.csv", "book.xlsx", "records.jsonl"])
def test_a_connection_without_external_access_reads_no_file(name):
    saved(name, FORMS[name])
    with duckmine.connect(config={"enable_external_access": False}) as con:
        with pytest.raises(duckmine.Error, match="disabled"):
            duckmine.tree(name, "left", con=con)
        with pytest.raises(duckdb.Error, match=r"disabled|must be CSV or Parquet"):
            con.sql(f"FROM duckmine.tree('{name}', target := 'left')").fetchall()


@pytest.mark.parametrize("name", ["commas.csv", "space after separator.csv", "decomposed.csv"])
def test_sql_reads_the_same_categories(con, truth, name):
    path = saved(name, FORMS[name].replace("e\u0301", "é"))
    model = duckmine.tree(path, "left", features=["région"], con=con)
    query = f"SELECT digest FROM duckmine.tree('{path}', target := 'left', features := ['région'])"
    assert con.sql(query).fetchall() == [(model.digest,)]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%d/%m/%Y %H:%M:%S", "%d/%m/%y %H:%M:%S", "%d-%m-%y"])
def test_sql_never_guesses_a_date(con, spelling):
    moments = [datetime(2024, 1 + n % 3, 1 + n % 11, 10) for n in range(40)]
    path = in_format("csv", ["t", "y"], [[f"{moment:{spelling}}", moment.month] for moment in moments])
    with pytest.raises(duckdb.Error, match=r"look like dates|order is in doubt"):
        con.sql(f"FROM duckmine.tree('{path}', target := 'y')").fetchall()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%FT%T+02:00"])
def test_sql_and_python_agree_on_iso_times(spelling):
    moments = [datetime(2024, 1 + n % 3, 1 + n % 11, n % 24) for n in range(40)]
    path = in_format("csv", ["t", "y"], [[f"{moment:{spelling}}", moment.hour > 11] for moment in moments])
    with duckmine.connect() as con:
        con.execute("SET TimeZone = 'America/New_York'")
        digests = con.sql(f"SELECT digest FROM duckmine.tree('{path}', target := 'y')").fetchall()
        assert digests == [(duckmine.tree(path, "y", con=con).digest,)]


@pytest.mark.parametrize("code", ["12E3", "0x1F", "0b11"])
def test_sql_takes_no_code_for_a_number(con, code):
    rows = [[n, n, f"a{n % 2}", n % 2] for n in range(40)] + [[1, code, code, 1]]
    path = in_format("csv", ["x", "Part no", "name", "y"], rows)
    with pytest.raises(duckdb.Error, match=f"'Part no' holds the code '{code}'"):
        con.sql(f"FROM duckmine.tree('{path}', target := 'y')").fetchall()
    query = f"SELECT rows FROM duckmine.tree('{path}', target := 'y', ignore := ['Part no'])"
    assert con.sql(query).fetchall() == [(41,)]


@pytest.mark.parametrize(("name", "way"), [("a.xlsx", "save the sheet as CSV"), ("a.jsonl", "read_json")])
def test_sql_names_the_way_to_other_formats(con, name, way):
    with pytest.raises(duckdb.Error, match=f"Error: In SQL, .*{way}.*Python or the shell"):
        con.sql(f"FROM duckmine.tree('{name}', target := 'y')").fetchall()
