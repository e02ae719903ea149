"""The payload of a model table: a NumPy .npz archive of plain arrays and one JSON header. See docs/model-format.md."""

import io
import json
import math
from dataclasses import asdict
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.errors import Error
from duckmine.features.feature import Feature
from duckmine.models import methods
from duckmine.models.contract import Schema
from duckmine.models.fitted import Fitted

FORMAT_VERSION = 1
# In a ZIP member's header, the lengths of the name and the extra field that lie before its data.
_NAME_LENGTHS_AT = 26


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
        with ZipFile(io.BytesIO(payload)) as archive:
            header = json.loads(_member(payload, archive, "header").tobytes())
            arrays = {name: _member(payload, archive, name).astype(to, "C") for name, to in header["dtypes"].items()}
        if not methods.is_known(header["method"]):
            raise Error(f"This model's method, {header['method']!r}, is from a newer duckmine; upgrade duckmine.")
        features = [Feature(**feature) for feature in header["schema"]["features"]]
        schema = Schema(**header["schema"] | {"features": features})
        predictor = methods.method(header["method"]).restore(schema, header["state"] | arrays)
        costs = None if header["costs"] is None else np.array(header["costs"])
        return Fitted(header["method"], predictor, np.array(header["prior"]), costs)
    except (BadZipFile, EOFError, LookupError, StopIteration, TypeError, ValueError) as error:
        raise damaged(f"its payload cannot be read ({error})") from error


def _member(payload: bytes, archive: ZipFile, name: str) -> Array:
    """A view of the payload. `numpy.load` would copy it in pieces, and work out a checksum that the digest outdoes."""
    stream, start = io.BytesIO(payload), archive.getinfo(f"{name}.npy").header_offset + _NAME_LENGTHS_AT
    stream.seek(start + 4 + int(np.frombuffer(payload, "<u2", 2, start).sum()))
    np.lib.format.read_magic(stream)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(payload, dtype, math.prod(shape), stream.tell()).reshape(
        shape, order="F" if by_columns else "C"
    )


def damaged(how: str) -> Error:
    return Error(f"This model is damaged: {how}; restore it from a copy, or train it again.")


def _narrowed(array: Array) -> Array:
    """In a smaller type, if that loses nothing."""
    if array.size and array.dtype.kind == "i":
        return array.astype(np.min_scalar_type(-max(-int(array.min()), int(array.max()) + 1)))
    if array.dtype == np.float64:
        single = np.empty(array.shape, np.float32)
        return single if _copy_exactly(array.ravel(), single.ravel()) else array
    return array


@lean_kernel
def _copy_exactly(doubles: Array, singles: Array) -> bool:
    """Gives up soon after a number that would be rounded."""
    for first in range(0, len(doubles), 4096):
        rounded = False
        for at in range(np.uint64(first), np.uint64(min(first + 4096, len(doubles)))):
            singles[at] = doubles[at]
            rounded |= (singles[at] < doubles[at]) | (singles[at] > doubles[at])
        if rounded:
            return False
    return True
