"""The SQL and the UDFs that apply a stored model to rows."""

from typing import Any

from duckmine.database import custody
from duckmine.database.checks import NOTED, checked, noting_type
from duckmine.database.text import render, struct_fields
from duckmine.database.udf import Batch, udf, whole
from duckmine.errors import Error, listing

# What a row function's macro calls its `model` argument.
MODEL = 'query(__duckmine_scan("model", false))'

# A field of a model's `inputs` that only carries the type of its ids.
ID_TYPE = "__dm_id"

_NEEDED_COLUMNS = ("inputs", "outputs", "labels", "format_version", "digest", "payload")


def check_model_columns(types: dict[str, str]) -> None:
    if "format_version" not in types:
        raise Error("model is a table that holds no model; pass what a function such as duckmine.tree returned.")
    if missing := [name for name in _NEEDED_COLUMNS if name not in types]:
        raise Error(f"model lacks the column(s) {listing(missing)}: it is damaged, or from a newer duckmine.")
    if not (types["inputs"].startswith("STRUCT(") and types["labels"].endswith("[]") and types["payload"] == "BLOB"):
        raise Error("model has lost its column types, as in a CSV file; store a model as a table or in Parquet.")


def check_model_and_row(model_type: str, row_type: str) -> None:
    columns = struct_fields(model_type)
    check_model_columns(columns)
    if not row_type.startswith("STRUCT("):
        raise Error(
            f"row is of type {row_type}, but it must be a struct or a table's alias; "
            "if it is an alias that a column also has as its name, choose another."
        )
    inputs = [name for name in struct_fields(columns["inputs"]) if name != ID_TYPE]
    if not {name.lower() for name in inputs} & {name.lower() for name in struct_fields(row_type)}:
        raise Error(f"The rows have none of the model's columns, {listing(map(repr, inputs))}; add them.")


def handle(model: str, owner: str, purpose: str, row_type: str = "NULL", label: str = "NULL", before: str = "") -> str:
    """SQL that loads a model once a query, checks it for the function `purpose`, and gives its number.

    `before` is bound ahead of the model, whose own text may hold other calls.
    """
    return render(
        "model_handle", model=model, before=before, owner=owner, purpose=purpose, row_type=row_type, label=label
    )


def as_inputs(row: str, model: str) -> str:
    """The row with only the model's inputs, in the types that it was trained on."""
    return f"cast_to_type({row}, (SELECT __dm_model.inputs FROM {model} __dm_model))"


def call(purpose: str, owner: str, *arguments: str) -> str:
    """In a row function's macro: the call of its UDF on the model and the row."""
    loaded = noting_type(
        '"row"', handle(MODEL, owner, purpose, "__dm_row_type.type", before=f"{NOTED} __dm_row_type(type), ")
    )
    return f"""__duckmine_{purpose}({", ".join([loaded, as_inputs('"row"', MODEL), *arguments])})"""


def with_checks(expression: str) -> str:
    return checked(check_model_and_row, [f"(SELECT __dm_model FROM {MODEL} __dm_model)", '"row"'], expression)


def prediction(number: str, model: str) -> str:
    """What the UDFs' `number` stands for: the label in that place, from 0, or, if there are no labels, itself."""
    labels = f"(SELECT __dm_model.labels FROM {model} __dm_model LIMIT 1)"
    return (
        f"CASE WHEN len({labels}) > 0 THEN {labels}[CAST({number} AS BIGINT) + 1] "
        f"ELSE cast_to_type({number}, {labels}[1]) END"
    )


def as_neighbors(found: str) -> str:
    """Ids and labels, which the UDF gives as text, in their own types. A list of structs has the fields of them all."""
    key = f"[__dm_model.inputs, {{'{ID_TYPE}': NULL}}][2].{ID_TYPE}"
    like = f"[{{'id': {key}, 'label': __dm_model.labels[1], 'distance': 0e0}}]"
    return f"cast_to_type({found}, (SELECT {like} FROM {MODEL} __dm_model LIMIT 1))"


# Not volatile: inside a lateral join, DuckDB would run a volatile subquery once for every outer row.
@udf("keep_model", "BOOLEAN", volatile=False)
def keep_model(owner: dict[str, Any], digest: str) -> bool:
    """Whether the model is loaded. If so, it stays loaded for this query."""
    from duckmine.models import loading

    model = loading.already_loaded(digest)
    return bool(model and custody.hold(owner, model))


@udf("load_model", "STRUCT(handle BIGINT, refusal VARCHAR)", volatile=False)
def load_model(owner: dict[str, Any], stored: dict[str, Any], payload: Any) -> dict[str, Any]:
    from duckmine.models import loading

    try:
        return {"handle": custody.hold(owner, loading.model_from(stored, payload)), "refusal": None}
    except Error as refusal:
        return {"handle": None, "refusal": str(refusal)}


@udf("unfit", "VARCHAR", volatile=False)
def unfit(handle: int, purpose: str, row_type: str | None, label: str | None, threads: int) -> str | None:
    """Why the model cannot serve this call; NULL if it can."""
    from duckmine.models import loading

    model = custody.get(handle)
    model.predictor.threads = threads
    try:
        loading.check_use(model, purpose, row_type, label)
    except Error as refusal:
        return str(refusal)
    return None


def model_of(handle: Batch) -> Any:
    return custody.get(handle[0].as_py())


@udf("predict", "DOUBLE", arrow=True)
def predict(handle: Batch, rows: Batch) -> Batch:
    return model_of(handle).predict(whole(rows))


@udf("probability", "DOUBLE", arrow=True)
def probability(handle: Batch, rows: Batch, labels: Batch) -> Batch:
    return model_of(handle).probability(whole(rows), labels)


@udf("score", "STRUCT(prediction DOUBLE, confidence DOUBLE, probability DOUBLE)", arrow=True)
def score(handle: Batch, rows: Batch, label: Batch) -> Batch:
    return model_of(handle).score(whole(rows), label[0].as_py())


@udf("explain", "VARCHAR", arrow=True)
def explain(handle: Batch, rows: Batch) -> Batch:
    from duckmine.models import explaining

    return explaining.explain(model_of(handle), whole(rows))


@udf("reasons", "STRUCT(feature VARCHAR, value VARCHAR, contribution DOUBLE)[]", arrow=True)
def reasons(handle: Batch, rows: Batch, n: Batch) -> Batch:
    from duckmine.compute.arrays import view
    from duckmine.models import explaining

    return explaining.reasons(model_of(handle), whole(rows), view(whole(n), "int32"))


@udf("distance", "DOUBLE", arrow=True)
def distance(handle: Batch, rows: Batch) -> Batch:
    from duckmine.compute.arrays import to_doubles

    model = model_of(handle)
    matrix = model.encoder.encode(whole(rows))
    return to_doubles(model.predictor.distances(matrix, model.predictor.choices(matrix, model.decide)))


@udf("neighbors", "STRUCT(id VARCHAR, label VARCHAR, distance DOUBLE)[]", arrow=True)
def neighbors(handle: Batch, rows: Batch) -> Batch:
    model, rows = model_of(handle), whole(rows)
    return model.predictor.neighbors(model.encoder.encode(rows), rows)
