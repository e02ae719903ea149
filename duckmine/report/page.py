"""A page of figures, as one HTML file."""

import html
import json
import os
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import altair as alt
import vl_convert

from duckmine.files.writing import replacing
from duckmine.report import check_page_path


@dataclass
class Figure:
    title: str
    caption: str
    content: Any
    """An Altair chart, or what page.js makes a table or a tree from."""
    wide: bool = False

    def as_json(self) -> dict[str, Any]:
        drawn = self.content if isinstance(self.content, dict) else {"chart": self.content.to_dict(validate=False)}
        return {"title": self.title, "caption": self.caption, "wide": self.wide, **drawn}


@dataclass(repr=False)
class Page:
    """It shows in a notebook; `save` writes it, and `html` is its text."""

    title: str
    summary: str = ""
    figures: list[Figure] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    """Headline numbers, by what they measure."""
    notes: list[str] = field(default_factory=list)

    @property
    def html(self) -> str:
        content = vars(self) | {"figures": [figure.as_json() for figure in self.figures]}
        return Template(_asset("page.html")).substitute(
            title=html.escape(self.title),
            style=_asset("page.css"),
            # Without a <, no text can end the script element that holds it.
            content=json.dumps(content, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
            libraries=_libraries(),
            script=_asset("page.js"),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An earlier file is replaced whole or not at all."""
        check_page_path("path", os.fspath(path))
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<duckmine page {self.title!r} with {len(self.figures)} figure(s); .save('page.html') writes it>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" title="{html.escape(self.title)}" '
            f'style="width:100%;height:760px;border:0;resize:vertical" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def _asset(name: str) -> str:
    return files("duckmine.report").joinpath(name).read_text(encoding="utf-8")


@cache
def _libraries() -> str:
    return vl_convert.javascript_bundle(vl_version=alt.SCHEMA_VERSION.rpartition(".")[0])  # type: ignore[call-arg]
