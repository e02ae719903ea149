"""The command line of each declared function."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

from duckmine.cli import reporting, sharing
from duckmine.errors import Error, remedy
from duckmine.files.file import CHOICES
from duckmine.functions import FUNCTIONS, manual
from duckmine.functions.declaration import REQUIRED, Function, Parameter
from duckmine.functions.parameters import Flag, Source

_SHOWN_ROWS = 40


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> Namespace:
    parser = _Parser(prog="duckmine", description="Data mining inside DuckDB.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=_version() if "--version" in arguments else "")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    sql = commands.add_parser("sql", help="Run SQL that may call duckmine's functions.", allow_abbrev=False)
    sql.add_argument("query", help="One or more statements; the result of the last is shown.")
    _add_storage(sql)
    sharing.add_commands(commands)
    reporting.add_commands(commands)
    _add_csv(commands.choices["report"])
    for name, function in FUNCTIONS.items():
        command = commands.add_parser(
            name, help=function.summary(), description=manual.description(function), allow_abbrev=False
        )
        if name in arguments:
            _add_parameters(command, function)
            _add_storage(command)
            _add_csv(command)

    if arguments and not arguments[0].startswith("-") and arguments[0] not in commands.choices:
        raise Error(f"There is no command {arguments[0]!r}; {remedy(arguments[0], commands.choices)}")
    options, unknown = parser.parse_known_args(arguments or ["--help"])
    for word in unknown:
        if not word.startswith("-"):
            raise Error(f"{options.command} got one argument too many, {word!r}; put its flag before it.")
        flags = commands.choices[options.command]._option_string_actions
        raise Error(f"{options.command} has no flag {word}; {remedy(word.partition('=')[0], flags)}")
    return options


def function_arguments(function: type[Function], options: Namespace) -> dict[str, Any]:
    texts = {name: getattr(options, f"${name}", None) for name in function.parameters}
    return {name: _value(function.parameters[name], text) for name, text in texts.items() if text is not None}


def _value(parameter: Parameter, text: str) -> Any:
    # Only a default that is not NULL needs a way to say NULL; elsewhere the word may be a column's name.
    if parameter.nullable and parameter.default is not None and text.lower() in ("null", "none"):
        return None
    return parameter.kind.from_text(text)


def _add_parameters(command: ArgumentParser, function: type[Function]) -> None:
    for name, parameter in function.parameters.items():
        default = "" if parameter.default in (REQUIRED, None) else f" Default: {manual.shown_default(parameter)}."
        help = (manual.meaning(parameter) + default).replace("%", "%%")
        shown: dict[str, Any] = {"metavar": name.upper(), "help": help, "default": SUPPRESS}
        # The $ keeps parameters apart from the shell's own options.
        if (isinstance(parameter.kind, Source) and parameter.default is REQUIRED) or len(function.parameters) == 1:
            command.add_argument(f"${name}", nargs="?", **shown)
            shown["help"] = SUPPRESS
        elif isinstance(parameter.kind, Flag):
            shown |= {"nargs": "?", "const": "true", "metavar": "true|false"}
        command.add_argument("--" + name.replace("_", "-"), dest=f"${name}", **shown)


def _add_storage(command: ArgumentParser) -> None:
    group = command.add_argument_group("where data comes from and goes")
    group.add_argument("--db", metavar="FILE", help="A DuckDB file whose tables may be named.")
    group.add_argument("--output", metavar="FILE", help="Write a .csv or .parquet file; - writes CSV to stdout.")
    group.add_argument("--save", metavar="TABLE", help="Store the result as a table of --db.")
    group.add_argument("--replace", action="store_true", help="Let --save replace an existing table.")
    group.add_argument(
        "--rows", type=int, default=_SHOWN_ROWS, metavar="N", help=f"Rows to print. Default: {_SHOWN_ROWS}."
    )


def _add_csv(command: ArgumentParser) -> None:
    group = command.add_argument_group("reading files")
    group.add_argument("--encoding", help="Such as cp1251. Default: UTF-8, UTF-16 or Windows-1252, as detected.")
    group.add_argument("--delimiter", help="Default: detected.")
    group.add_argument(
        "--decimal", choices=CHOICES["decimal"], metavar="MARK", help="The decimal mark. Default: detected."
    )
    group.add_argument("--dates", choices=CHOICES["dates"], help="Which comes first in a date such as 01/02/2024.")
    group.add_argument("--skip", type=int, metavar="N", help="Rows above the header. Default: detected.")
    group.add_argument("--sheet", metavar="NAME", help="Which sheet of a workbook, if several hold data.")
    group.add_argument("--layout", choices=CHOICES["layout"], help="baskets: one basket a line, and no header.")


def _version() -> str:
    from importlib.metadata import version

    return f"duckmine {version('duckmine')}"
