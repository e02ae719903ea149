"""The `help` function."""

from typing import Annotated

from duckmine.database.text import literal
from duckmine.errors import Error, remedy
from duckmine.functions import manual
from duckmine.functions.declaration import Binding, TableFunction
from duckmine.functions.parameters import Text


class Help(TableFunction):
    """Each function's parameters, defaults and an example."""

    function_name = "help"
    returns = "`name, description, parameters, returns, example`"
    example = "FROM duckmine.help('rules')"

    name: Annotated[str | None, Text("One function; NULL for all of them.")] = None

    def query(self, binding: Binding) -> str:
        from duckmine.functions import FUNCTIONS

        if self.name is not None and self.name.lower() not in FUNCTIONS:
            raise Error(f"name is {self.name!r}, which is no duckmine function; {remedy(self.name, FUNCTIONS)}")
        rows = [
            {
                "name": name,
                "description": function.summary(),
                "parameters": "\n".join(manual.parameter_lines(function)),
                "returns": function.returns.replace("`", ""),
                "example": function.example,
            }
            for name, function in FUNCTIONS.items()
            if self.name is None or name == self.name.lower()
        ]
        return f"SELECT unnest({literal(rows)}, max_depth := 2)"
