"""Features, and whatever is computed from them, as portable SQL."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from duckmine.database.text import identifier, literal, spark_identifier, spark_literal
from duckmine.features import keywords
from duckmine.features.feature import Feature


@dataclass(frozen=True)
class Dialect:
    """Format strings for what differs from one database to the next."""

    double: str
    text: str
    seconds: str
    """Whole seconds since 1970 or, for a time of day, since midnight."""
    clock: str
    month: str
    in_utc: str
    element: str
    greatest: str
    least: str
    lower_ascii: str
    step: str
    """PostgreSQL and SQLite would paste a step's expressions into each place that uses them."""
    moment: str = "CAST({} AS TIMESTAMP)"
    """From text."""
    identifier: Callable[[str], str] = identifier
    literal: Callable[[object], str] = literal


def _without_fraction(length: int) -> str:
    """SQLite would round a fraction of a second up. A zone that follows it is kept."""
    return f"substr({{0}}, 1, {length}) || ltrim(substr({{0}}, {length + 1}), '.0123456789')"


def _spark_clock(moment: str) -> str:
    """By its parts, because Spark's functions that count seconds go through the session's time zone."""
    return f"(hour({moment}) * 3600e0 + minute({moment}) * 60 + second({moment}))"


_ASCII = "'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz'"
DIALECTS = {
    "duckdb": Dialect(
        double="CAST({} AS DOUBLE)",
        text='CAST({} AS VARCHAR) COLLATE "C"',
        seconds="floor(epoch_us({}) / 1e6)",
        clock="floor(epoch(CAST({} AS TIME)))",
        month="month({})",
        in_utc="make_timestamp(epoch_us({}))",
        element="{0}[{2}]",
        greatest="greatest",
        least="least",
        lower_ascii=f"translate(CAST({{}} AS VARCHAR), {_ASCII})",
        step="AS",
    ),
    "postgres": Dialect(
        double="CAST({} AS DOUBLE PRECISION)",
        text='CAST({} AS TEXT) COLLATE "C"',
        seconds="CASE WHEN isfinite({0}) THEN CAST(floor(extract(epoch FROM {0})) AS DOUBLE PRECISION) END",
        clock="CAST(floor(extract(epoch FROM {})) AS DOUBLE PRECISION)",
        month="extract(month FROM {})",
        in_utc="({} AT TIME ZONE 'UTC')",
        element="{0}[{2}]",
        greatest="greatest",
        least="least",
        lower_ascii=f"translate(CAST({{}} AS TEXT), {_ASCII})",
        step="AS MATERIALIZED",
    ),
    "sqlite": Dialect(
        double="CAST({} AS REAL)",
        text="CAST({} AS TEXT) COLLATE BINARY",
        seconds=f"CAST(strftime('%s', {_without_fraction(19)}) AS REAL)",
        clock=f"CAST(strftime('%s', {_without_fraction(8)}) % 86400 AS REAL)",
        month=f"CAST(strftime('%m', {_without_fraction(19)}) AS INTEGER)",
        in_utc="{}",
        element="json_extract({0}, '$[{1}]')",
        greatest="max",
        least="min",
        lower_ascii="lower({})",
        step="AS MATERIALIZED",
        moment="{}",
    ),
    "spark": Dialect(
        double="CAST({} AS DOUBLE)",
        text="CAST({} AS STRING) COLLATE UTF8_BINARY",
        seconds=f"(unix_date(CAST({{0}} AS DATE)) * 86400e0 + {_spark_clock('CAST({0} AS TIMESTAMP_NTZ)')})",
        clock=_spark_clock("CAST('1970-01-01 ' || CAST({0} AS STRING) AS TIMESTAMP_NTZ)"),
        month="month({})",
        in_utc="(TIMESTAMP_NTZ '1970-01-01' + unix_micros({}) * INTERVAL '0.000001' SECOND)",
        element="try_element_at({0}, {2})",
        greatest="greatest",
        least="least",
        lower_ascii=f"translate(CAST({{}} AS STRING) COLLATE UTF8_BINARY, {_ASCII})",
        step="AS",
        moment="CAST({} AS TIMESTAMP_NTZ)",
        identifier=spark_identifier,
        literal=spark_literal,
    ),
}


class SqlSteps:
    """A chain of queries, each of which adds columns to the last. The first adds the features.

    Numbers are doubles, NULL where the feature is NaN. Categories keep their values: test them with `among`.
    """

    def __init__(self, dialect: str, features: Sequence[Feature], columns: dict[str, tuple[str, str]]) -> None:
        """`columns` gives, for each column of the features, its name and its type in the source."""
        self.dialect = DIALECTS[dialect]
        self.features = features
        self._steps: list[list[str]] = []
        self.inputs = self.add(self._feature(feature, *columns[feature.column]) for feature in features)

    def add(self, expressions: Iterable[str]) -> list[str]:
        """Compute expressions over the columns so far. Returns the names of the new columns."""
        step = list(expressions)
        if step:
            self._steps.append(step)
        return [f"__dm_{len(self._steps)}_{place}" for place in range(len(step))]

    def query(self, source: str, select: Iterable[str]) -> str:
        clauses, select = [], list(select)
        # Databases limit the number of columns, so features that the model never reads are not computed.
        read = {name for step in (*self._steps[1:], select) for sql in step for name in re.findall(r"__dm_1_\d+", sql)}
        for number, step in enumerate(self._steps, 1):
            named = ((sql, f"__dm_{number}_{place}") for place, sql in enumerate(step))
            added = "".join(f",\n    {sql} AS {name}" for sql, name in named if number > 1 or name in read)
            clauses.append(f"__dm_step_{number} {self.dialect.step} (\n  SELECT s.*{added}\n  FROM {source} s\n)")
            source = f"__dm_step_{number}"
        with_clause = "WITH " + ",\n".join(clauses) + "\n" if clauses else ""
        return f"{with_clause}SELECT\n  " + ",\n  ".join(select) + f"\nFROM {source} s"

    @staticmethod
    def literal(number: float) -> str:
        """In brackets if negative, since two minus signs in a row start a comment."""
        text = literal(float(number))
        return f"({text})" if text.startswith("-") else text

    def double(self, expression: str) -> str:
        return self.dialect.double.format(expression)

    def among(self, feature: int, codes: Iterable[int]) -> str:
        """True if the feature is one of these categories; NULL if its column is."""
        of = self.features[feature]
        values = [code if of.kind in ("month", "weekday") else of.categories[code] for code in codes]
        return f"{self.inputs[feature]} IN ({', '.join(map(self.dialect.literal, values))})"

    def total(self, terms: Sequence[str]) -> str:
        """A sum that is bracketed into a shallow tree, because databases limit the depth of an expression."""
        if len(terms) <= 20:
            return "(" + "\n      + ".join(terms or ["0e0"]) + ")"
        return self.total([self.total(terms[start : start + 20]) for start in range(0, len(terms), 20)])

    def greatest(self, terms: Sequence[str]) -> str:
        return self._extreme(self.dialect.greatest, terms)

    def least(self, terms: Sequence[str]) -> str:
        return self._extreme(self.dialect.least, terms)

    def least_over(self, rows: Sequence[Sequence[str]], value: Callable[[list[str]], str]) -> str:
        """The least `value` of any of these rows of constants, without repeating its expression for each."""
        places = range(len(rows[0]))
        if self.dialect is DIALECTS["spark"]:  # It has no aggregates over the columns of an outer query.
            points = ",\n      ".join(f"array({', '.join(row)})" for row in rows)
            each = value([f"__dm_point[{place}]" for place in places])
            return f"array_min(transform(array({points}), __dm_point -> {each}))"
        names, points = [f"__dm_c{place}" for place in places], ",\n      ".join(f"({', '.join(row)})" for row in rows)
        each = value(list(map(self.double, names)))
        return f"(WITH __dm_points({', '.join(names)}) AS (VALUES {points}) SELECT min({each}) FROM __dm_points)"

    def exp(self, power: str) -> str:
        """PostgreSQL refuses a result that underflows or overflows, here or in the next operation."""
        return f"exp({self.least([self.greatest([power, '-300e0']), '300e0'])})"

    def softmax(self, scores: Sequence[str]) -> list[str]:
        """Columns of probabilities, from columns of scores."""
        [highest] = self.add([self.greatest(scores)])
        odds = self.add(self.exp(f"{score} - {highest}") for score in scores)
        [total] = self.add([self.total(odds)])
        return self.add(f"{each} / {total}" for each in odds)

    def _extreme(self, function: str, terms: Sequence[str]) -> str:
        if len(terms) > 100:  # SQLite's limit on arguments
            terms = [self._extreme(function, terms[start : start + 100]) for start in range(0, len(terms), 100)]
        return terms[0] if len(terms) == 1 else f"{function}({', '.join(terms)})"

    def _feature(self, feature: Feature, name: str, column_type: str) -> str:
        column, dialect = f"s.{self.dialect.identifier(name)}", self.dialect
        if feature.kind == "element":
            column = dialect.element.format(column, feature.detail, feature.detail + 1)
        match feature.kind:
            case "number" | "element" | "code":
                return f"CASE WHEN abs({self.double(column)}) <= {sys.float_info.max} THEN {self.double(column)} END"
            case "text":
                return dialect.text.format(column)
            case "flag":
                return f"CAST({column} AS BOOLEAN)"
            case "keyword":
                text, word = (
                    f"(' ' || {dialect.lower_ascii.format(column)} || ' ')",
                    keywords.normalised(feature.detail),
                )
                for old, new in keywords.replacements(feature.detail):
                    text = f"replace({text}, {dialect.literal(old)}, {dialect.literal(new)})"
                letters = f"length({text}) - length(replace({text}, {dialect.literal(word)}, ''))"
                return f"{self.double(letters)} / {len(word)}"
            case "time":
                return dialect.clock.format(column)
        if column_type == "VARCHAR":
            column = dialect.moment.format(column)
        elif "ZONE" in column_type:
            column = dialect.in_utc.format(column)
        seconds = dialect.seconds.format(column)
        match feature.kind:
            case "month":
                return dialect.month.format(column) + " - 1"
            case "weekday":
                return f"(CAST(floor({seconds} / 86400) AS BIGINT) % 7 + 10) % 7"
            case "hour":
                return self.double(f"(CAST(floor({seconds} / 3600) AS BIGINT) % 24 + 24) % 24")
        return seconds
