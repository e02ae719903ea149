"""The payload of a model table: a NumPy .npz archive of plain arrays and one JSON header. See docs/model-format.md."""

import io
import json
from dataclasses import asdict
from typing import Any
from zipfile import BadZipFile

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.features.feature import Feature
from duckmine.models import methods
from duckmine.models.contract import Schema
from duckmine.models.fitted import Fitted

FORMAT_VERSION = 1


def dump(model: Fitted) -> bytes:
    arrays = {name: value for name, value in model.predictor.state.items() if isinstance(value, np.ndarray)}
    header = {
        "method": model.method,
        "schema": asdict(model.schema),
        "prior": model.prior.tolist(),
        "costs": None if model.costs is None else model.costs.tolist(),
        "state": {name: value for name, value in model.predictor.state.items() if name not in arrays},
        "dtypes": {name: array.dtype.name for name, array in arrays.items()},
    }
    stored: dict[str, Any] = {name: _narrowed(array) for name, array in arrays.items()}
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **stored)
    return archive.getvalue()


def load(payload: bytes) -> Fitted:
    try:
        with np.load(io.BytesIO(payload), allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            arrays = {name: np.ascontiguousarray(archive[name], dtype) for name, dtype in header["dtypes"].items()}
        if not methods.is_known(header["method"]):
            raise Error(f"This model's method, {header['method']!r}, is from a newer duckmine; upgrade duckmine.")
        features = [Feature(**feature) for feature in header["schema"]["features"]]
        schema = Schema(**header["schema"] | {"features": features})
        predictor = methods.method(header["method"]).restore(schema, header["state"] | arrays)
        costs = None if header["costs"] is None else np.array(header["costs"])
        return Fitted(header["method"], predictor, np.array(header["prior"]), costs)
    except (BadZipFile, EOFError, LookupError, StopIteration, TypeError, ValueError) as error:
        raise damaged(f"its payload cannot be read ({error})") from error


def damaged(how: str) -> Error:
    return Error(f"This model is damaged: {how}; restore it from a copy, or train it again.")


def _narrowed(array: Array) -> Array:
    """In a smaller type, if that loses nothing."""
    if array.size and array.dtype.kind == "i":
        return array.astype(np.min_scalar_type(-max(-int(array.min()), int(array.max()) + 1)))
    if array.dtype == np.float64:
        with np.errstate(over="ignore"):
            single = array.astype(np.float32)
        return single if np.array_equal(single, array, equal_nan=True) else array
    return array
