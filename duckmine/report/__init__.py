"""Pictures of models and results. Only this module may be imported without the extra `plots`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from duckmine.errors import Error

if TYPE_CHECKING:
    from duckmine.report.page import Page


def plot(subject: Any, source: Any = None, label: Any = None, *, con: DuckDBPyConnection | None = None) -> "Page":
    """A page of pictures that shows in a notebook, and that `.save("page.html")` writes as one file.

    `subject` is a model, or the result of a function such as `rules` or `forecast`: a relation, a frame, a table's
    name, a file or a query. A model is also judged on the rows of `source`; `label` is the class of its curves.
    """
    if not (find_spec("altair") and find_spec("vl_convert")):
        raise Error("Pictures need Altair and vl-convert; install duckmine with its extra: pip install '.[plots]'.")
    from duckmine.report.subjects import page_of

    return page_of(subject, source, label, con)


def check_page_path(parameter: str, path: str) -> None:
    if not path.lower().endswith((".html", ".htm")):
        raise Error(f"{parameter} is {path!r}, but a page is HTML; name a file that ends in .html.")
    if not (folder := Path(path).parent).is_dir():
        raise Error(f"{parameter} is {path!r}, but the folder {str(folder)!r} does not exist.")
