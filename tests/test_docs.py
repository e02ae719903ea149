"""Runs the manual's examples: every sql, python and sh block of a page, in order, and the files in examples/."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

import duckmine
from duckmine.functions import FUNCTIONS, manual

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs/spark.md")  # The tests in spark/ run it.


@pytest.fixture
def example_con(tmp_path, monkeypatch):
    """A connection with the tables that the manual speaks of, in a folder with the example files."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with duckmine.connect() as con:
        con.execute(Path("examples/tables.sql").read_text()).fetchall()
        yield con


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, example_con):
    names = {"con": example_con}
    text = page.read_text()
    for language, code in re.findall(r"^```(sql|python|sh)\n(.*?)^```", text, re.S | re.M):
        if language == "sql":
            for statement in example_con.extract_statements(code):
                example_con.execute(statement).fetchall()
        elif language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-ec", code.replace("uv run ", "")], check=True)
    assert [link for link in re.findall(r"]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("make_*.py")), ids=lambda path: path.name)
def test_example_data_is_what_its_script_makes(script, tmp_path):
    subprocess.run([sys.executable, shutil.copy(script, tmp_path)], check=True)
    made = {path.name: path.read_text() for path in tmp_path.glob("*.csv")}
    assert made and made == {name: (script.parent / name).read_text() for name in made}


def test_the_reference_is_current():
    expected = manual.reference(FUNCTIONS.values())
    assert (ROOT / "docs/reference.md").read_text() == expected, "run: python docs/write_reference.py"


def test_the_churn_example_beats_its_baseline(example_con):
    *_, call_list = (
        example_con.execute(each).fetchall()
        for each in example_con.extract_statements(Path("examples/churn.sql").read_text())
    )
    assert call_list and all("churned = true" in why for _, _, why in call_list)
    assert example_con.sql("SELECT value FROM churn_quality WHERE metric = 'roc_auc'").fetchall()[0][0] > 0.85
