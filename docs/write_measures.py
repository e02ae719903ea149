"""Writes measures.md from the table of formulas."""

from pathlib import Path

from duckmine.baskets.measures import manual_page

Path(__file__).with_name("measures.md").write_text(manual_page(), encoding="utf-8")
