"""How a function is declared, once, for SQL, Python, the shell and the manual.

A declaration is a class. Its annotated attributes are the parameters, its docstring is the help, and an
instance is one call with checked arguments.
"""

import inspect
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, dataclass_transform, get_args

from duckdb import DuckDBPyConnection

from duckmine.baskets.search import Counted
from duckmine.database.sources import Table
from duckmine.errors import Error, remedy
from duckmine.functions.parameters import Kind, Source

REQUIRED = inspect.Parameter.empty

DECLARED: dict[str, type["Function"]] = {}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    annotation: Any
    default: Any

    @property
    def nullable(self) -> bool:
        return self.default is None or type(None) in get_args(self.annotation)


@dataclass(frozen=True)
class Binding:
    """What is known of a call while DuckDB binds it."""

    tables: Mapping[str, Table]
    owner: str
    """SQL for the owner of whatever the query keeps in Python; see `database.custody`."""
    memory: float = float("inf")
    """DuckDB's `memory_limit`, in bytes. It may choose a plan, but never change a result."""
    counted: Counted | None = None


@dataclass_transform()
class _Declared:
    """Tells editors and type checkers that the attributes of a declaration are its signature."""


class Function(_Declared):
    _: KW_ONLY
    con: DuckDBPyConnection | None = None

    function_name: ClassVar[str]
    example: ClassVar[str]
    returns: ClassVar[str]
    gives_model: ClassVar[bool] = False
    parameters: ClassVar[dict[str, Parameter]]

    def __init_subclass__(cls) -> None:
        annotations: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            annotations |= inspect.get_annotations(base)
        cls.parameters = {
            name: Parameter(name, hint.__metadata__[0], hint.__origin__, getattr(cls, name, REQUIRED))
            for name, hint in annotations.items()
            if hasattr(hint, "__metadata__")
        }
        cls.__init__ = _check_arguments  # type: ignore[method-assign, assignment]
        if "function_name" in vars(cls):
            DECLARED[cls.function_name] = cls

    @classmethod
    def sources(cls) -> dict[str, Source]:
        return {name: p.kind for name, p in cls.parameters.items() if isinstance(p.kind, Source)}

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters}

    def check(self) -> None:
        """Refuse arguments that are valid apart but not together."""


def _check_arguments(self: Function, /, **arguments: Any) -> None:
    for name in arguments.keys() - self.parameters.keys():
        raise Error(f"{self.function_name} has no parameter {name!r}; {remedy(name, self.parameters)}")
    for name, parameter in self.parameters.items():
        value = arguments.get(name, parameter.default)
        if value is REQUIRED or (value is None and parameter.default is REQUIRED):
            raise Error(f"{self.function_name} needs {name}, which must be {parameter.kind.expected}.")
        if value is None and not parameter.nullable:
            parameter.kind.refuse(name, value)
        setattr(self, name, None if value is None else parameter.kind.check(name, value))
    self.check()


class TableFunction(Function):
    """Used in FROM. It writes its query when DuckDB binds the call."""

    display_order: ClassVar[str] = ""
    """How the shell sorts a result that comes in no particular order."""

    def query(self, binding: Binding) -> str:
        raise NotImplementedError


class ValueFunction(TableFunction):
    """A scalar with constant arguments: its query gives one value."""


class RowFunction(Function):
    """A scalar that runs on each row, so its arguments cannot be known when the call is bound."""

    @classmethod
    def expression(cls, owner: str) -> str:
        """The body of the macro."""
        raise NotImplementedError
