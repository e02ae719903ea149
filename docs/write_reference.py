"""Writes reference.md from the declarations."""

from pathlib import Path

from duckmine.functions import FUNCTIONS, manual

Path(__file__).with_name("reference.md").write_text(manual.reference(FUNCTIONS.values()))
