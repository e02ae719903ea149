"""What a call wants of a file: which columns it names, and which of them are codes, inputs or values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from duckmine.database.sources import scan
from duckmine.database.text import struct_fields
from duckmine.files.columns import Use
from duckmine.files.layout import folded
from duckmine.functions.declaration import Function
from duckmine.functions.parameters import ListOf, Text

# What a parameter does with the columns that it names, if not what the call does with all that it uses.
_USES = {
    "time": Use.VALUE,
    "quantity": Use.VALUE,
    "amount": Use.VALUE,
    "value": Use.VALUE,
    "bins": Use.VALUE,
    "categorical": Use.CATEGORY,
    "id": Use.CARRIED,
    "group": Use.CARRIED,
    "series": Use.CARRIED,
    "keywords": Use.TEXT,
    "ignore": Use.CARRIED,
}
_BY_MODEL_TYPE = {"VARCHAR": Use.TEXT, "ENUM": Use.TEXT, "TIMESTAMP": Use.MOMENT}


@dataclass(frozen=True)
class Purpose:
    uses: Mapping[str, Use]
    """By folded name."""
    otherwise: Use
    may_be_baskets: bool = False
    model_names: Mapping[str, str] = field(default_factory=dict)
    """How the model, if there is one, spells each folded name."""

    def use(self, name: str) -> Use:
        return self.uses.get(folded(name), self.otherwise)


def purpose_of(call: Function, parameter: str, con: DuckDBPyConnection) -> Purpose:
    arguments = call.arguments()
    if "model" in arguments:
        return _for_model(arguments["model"], con)
    as_written = call.sources()[parameter].as_written
    if as_written and parameter != "source":
        return Purpose({}, Use.TEXT)
    named = _named_columns(call)
    ordinary = Use.TEXT if as_written else Use.INPUT
    uses = {folded(column): ordinary for columns in named.values() for column in columns}
    uses |= {folded(column): use for name, use in _USES.items() for column in named.get(name, ())}
    if arguments.get("task") == "classification":
        uses[folded(arguments["target"])] = Use.CATEGORY
    if as_written:
        has_no_basket = "basket" in arguments and "basket" not in named
        rows_are_baskets = has_no_basket and "item" not in named
        return Purpose(uses, Use.INPUT if rows_are_baskets else Use.TEXT, may_be_baskets=rows_are_baskets)
    takes_all_columns = ("features" in arguments or "target" in arguments) and "features" not in named
    return Purpose(uses, Use.INPUT if takes_all_columns else Use.CARRIED)


def _named_columns(call: Function) -> dict[str, list[str]]:
    """By parameter. Those of the method that `cross_validate` or `tune` calls count too."""
    arguments = call.arguments()
    named = {name: value for name, value in (arguments.get("options") or {}).items() if name in (*_USES, "features")}
    for name, parameter in call.parameters.items():
        kind = parameter.kind.element if isinstance(parameter.kind, ListOf) else parameter.kind
        if arguments[name] and name != "method" and (type(kind) is Text or name in _USES):
            named[name] = arguments[name]
    return {
        name: list(map(str, value if isinstance(value, list | dict) else [value]))
        for name, value in named.items()
        if value
    }


def _for_model(source: str, con: DuckDBPyConnection) -> Purpose:
    """A column that the model knows as text stays text, although this file may have only numbers in it."""
    model = con.sql(f"FROM {scan(source)}")
    types = dict(zip(model.columns, map(str, model.types), strict=True))
    fields = struct_fields(types.get("inputs", "")) | struct_fields(types.get("outputs", ""))
    uses = {folded(name): _BY_MODEL_TYPE.get(re.split(r"\W", kind)[0], Use.VALUE) for name, kind in fields.items()}
    return Purpose(uses, Use.CARRIED, model_names={folded(name): name for name in fields})
