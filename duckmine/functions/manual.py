"""The declarations as text for people: docstrings, `help` and the reference page."""

import inspect
from collections.abc import Iterable

from duckmine.database.text import literal
from duckmine.functions.declaration import REQUIRED, Function, Parameter
from duckmine.functions.parameters import Choice


def shown_default(parameter: Parameter) -> str:
    default = parameter.default
    return "" if default is REQUIRED else repr(default) if isinstance(default, float) else literal(default)


def meaning(parameter: Parameter) -> str:
    kind = parameter.kind
    return f"{kind.help} {kind.expected.capitalize()}." if isinstance(kind, Choice) else kind.help


def parameter_lines(function: type[Function]) -> list[str]:
    return [
        f"{name}{'' if p.default is REQUIRED else ' := ' + shown_default(p)}: {meaning(p)}"
        for name, p in function.parameters.items()
    ]


def description(function: type[Function]) -> str:
    return inspect.cleandoc(function.__doc__ or "")


def docstring(function: type[Function]) -> str:
    lines = [*parameter_lines(function), "con: The connection; DuckDB's default one if left out."]
    parameters = "\n".join(f"    {line}" for line in lines)
    return (
        f"{description(function)}\n\nParameters:\n{parameters}\n\n"
        f"Returns {function.returns}.\n\nIn SQL: {function.example}"
    )


def reference(functions: Iterable[type[Function]]) -> str:
    """The text of docs/reference.md."""
    sections = [
        "# Reference\n\nWritten by `docs/write_reference.py` from the declarations. Each function has the same name "
        "and parameters in SQL,\nin Python and in the shell; see [Calling duckmine](calling.md). The examples run "
        "in order on `examples/tables.sql`.\n"
    ]
    for function in functions:
        rows = "\n".join(
            f"| `{name}` | {'required' if p.default is REQUIRED else f'`{shown_default(p)}`'} | {meaning(p)} |"
            for name, p in function.parameters.items()
        )
        sections.append(
            f"## {function.function_name}\n\n{description(function)}\n\n```sql\n{function.example};\n```\n\n"
            f"| parameter | default | meaning |\n|---|---|---|\n{rows}\n\nReturns {function.returns}.\n"
        )
    return "\n".join(sections)
