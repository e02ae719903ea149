"""Errors as PostgreSQL's clients expect them: a SQLSTATE and a message."""

import logging
import re

import duckdb
from pygwire.messages import ErrorResponse

from duckmine.calling.failures import sentence
from duckmine.errors import Error

log = logging.getLogger("duckmine.server")


class Failure(Error):
    def __init__(self, sqlstate: str, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate

    def response(self, severity: str = "ERROR") -> ErrorResponse:
        return ErrorResponse({"S": severity, "V": severity, "C": self.sqlstate, "M": str(self).replace("\0", "")})


class Fatal(Failure):
    """The connection cannot go on."""


# By text and not by class, because an error in the middle of a stream reaches us through Arrow as an OSError.
_SQLSTATES = {
    r"interrupt": "57014",
    r"invalid input error: .*(out of range|overflow)|out of range": "22003",
    r"(invalid input|transactioncontext|permission) error: .*read-only": "25006",
    r"parser|syntax": "42601",
    r"permission": "42501",
    r"catalog error: .*already exists": "42P07",
    r"catalog error: (table|view) with": "42P01",
    r"catalog error: schema": "3F000",
    r"catalog error: [\w ]*function|binder error: no function": "42883",
    r"catalog": "42704",
    r"binder error: (referenced column|.*not have a column)": "42703",
    r"binder": "42000",
    r"conversion": "22P02",
    r"constraint error: not null": "23502",
    r"constraint error: check": "23514",
    r"constraint error: .*foreign key": "23503",
    r"(constraint|transactioncontext) error: .*(duplicate key|unique|primary key)": "23505",
    r"constraint": "23000",
    r"transactioncontext error: .*conflict": "40001",
    r"transactioncontext": "25000",
    r"dependency": "2BP01",
    r"out of memory": "53200",
    r"not implemented": "0A000",
    r"io error": "58030",
    r"invalid input error: .*by zero|divide by zero": "22012",
    r"invalid": "22023",
}


def as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if not isinstance(error, duckdb.Error | OSError | Error):
        log.error("A statement failed unexpectedly.", exc_info=error)
        return Failure("XX000", f"The server failed with {type(error).__name__}; its log says more.")
    if refusal := re.search(r"executing the UDF: Failure: (.*)", str(error)):  # A source was screened out.
        return Failure("42501", refusal[1])
    sqlstate = next((code for pattern, code in _SQLSTATES.items() if re.match(pattern, str(error), re.I)), "XX000")
    return Failure(sqlstate, sentence(error))
