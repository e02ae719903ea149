"""The page of figures keeps step with the scripts, and every function has a benchmark that runs."""

import ast
import re
import sys
from contextlib import closing

import pytest
from conftest import ROOT

from duckmine.functions import FUNCTIONS

sys.path.append(str(ROOT / "benchmarks"))
import breadth
import breadth_cases
import page
from breadth_cases import Call
from breadth_timer import Outcome, Timer

PAGE = page.PAGE.read_text(encoding="utf-8")


def parts(script):
    """Read without importing, which would need the peers."""
    body = ast.parse(script.read_text(encoding="utf-8")).body
    public = {each.name for each in body if isinstance(each, ast.FunctionDef) and not each.name.startswith("_")}
    last = ast.unparse(body[-1])
    return public & set(re.findall(r"\w+", last)) if last.startswith("if __name__") and "main(" in last else set()


def test_headings_and_markers_name_the_same_real_parts():
    commands = page.commands(PAGE)
    assert commands == re.findall(r"^#.*: `(\w+\.py[^`]*)`$", PAGE, re.M)
    assert len(set(commands)) == len(commands)
    for script, *arguments in map(str.split, commands):
        assert set(arguments[:1]) <= parts(page.SCRIPTS / script), script


@pytest.mark.parametrize("script", list(filter(parts, sorted(page.SCRIPTS.glob("*.py")))), ids=lambda path: path.name)
def test_every_part_is_on_the_page_or_named_in_the_manual(script):
    pages = (each.read_text(encoding="utf-8") for each in (ROOT / "docs").glob("*.md"))
    text = "".join(each for each in pages if script.name in each)
    named = re.findall(rf"(?:{script.name} |`)(?=(\w+))", text)
    runs_whole = re.search(rf"{script.name}( -->)?$", text, re.M)
    assert runs_whole or parts(script) <= set(named), "add a section to docs/benchmarks.md"


def test_regenerating_changes_only_the_figures_that_were_measured(tmp_path):
    (tmp_path / "a.py").write_text(
        "import sys; print(f'\\r50%\\n### Title\\n\\n| {sys.argv[1]} |\\n|---|\\n\\nSum.'); "
        "sys.exit(sys.argv[1] == 'broken')"
    )
    (tmp_path / "skips.py").write_text("print('Skipped.')")
    file = tmp_path / "page.md"

    def text(**new):
        commands = ("a.py broken", "a.py one", "skips.py", "a.py two")
        return "\n".join(f"# H\n\nProse.\n\n<!-- figures: {c} -->\n\n{new.get(c[-3:], '| old |')}\n" for c in commands)

    file.write_text(text())
    page.regenerate(["a:one"], file, tmp_path)
    assert file.read_text() == text(one="| one |\n|---|\n\nSum.")
    with pytest.raises(SystemExit, match=r"stay: a\.py broken; skips\.py"):
        page.regenerate([], file, tmp_path)
    assert file.read_text() == text(one="| one |\n|---|\n\nSum.", two="| two |\n|---|\n\nSum.")
    with pytest.raises(SystemExit, match="no figures of a:three"):
        page.regenerate(["a:three"], file, tmp_path)


def test_every_function_has_a_case_with_valid_arguments(monkeypatch):
    for label in breadth_cases.labels():
        call = Call(label, "narrow", 1000)
        FUNCTIONS[call.name](**call.arguments)
    monkeypatch.delitem(breadth_cases.CASES, "som")
    with pytest.raises(SystemExit, match="no case for som"):
        breadth_cases.labels()


def test_a_function_is_timed_through_every_front(capsys):
    breadth.fronts("rules", "rows=1000", "cap=120")
    assert re.search(r"^\| rules( \| [0-9.]+){5} \|$", capsys.readouterr().out, re.M)


def test_a_cap_and_a_refusal_are_told_from_a_time(tmp_path):
    database, call = tmp_path / "shop.duckdb", Call("kmeans", "narrow", 0)
    breadth_cases.prepare(database, [call])
    with closing(Timer("cold", database)) as timer:
        assert timer.run(call, 0.001) == Outcome("capped", 0.001)
        refusal = timer.run(call, 120)
    assert refusal.kind == "refused" and "no rows" in refusal.message


def test_superlinear_growth_stands_out():
    columns = [breadth.Column(rows, "narrow", "SQL") for rows in (1, 10, 100, 1000)]
    found = [Outcome("timed", 0.01), Outcome("timed", 0.1), Outcome("capped", 20.0), Outcome("not run")]
    outcomes = dict(zip(columns, found, strict=True))
    assert [breadth._cell(column, outcomes) for column in columns] == ["0.01", "0.1", "**> 20 s**", "not run"]
    assert breadth._growth(found[1], found[2]) == "> 200"
