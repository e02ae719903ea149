"""The constraints of a search, as arrays for the kernels. `constraints` says what they mean."""

from typing import Any, NamedTuple

import numpy as np

from duckmine.baskets.constraints import CONSEQUENT_ONLY, EITHER_SIDE
from duckmine.baskets.encoding import ITEM_MASK, PART_SHIFT
from duckmine.compute.arrays import Array


class Guide(NamedTuple):
    floors: Array
    """The least count, by part and length - 1. The last column serves all greater lengths."""
    part_of: Array
    item_of: Array
    ancestors: Array
    """A row for each item of `item_of`, padded with -1."""
    first_target: int
    """Ranks from this one on may be in a consequent."""
    first_leaf: int
    """Ranks from this one on end an itemset."""
    max_length: int
    free: bool


def stages(codes: Array, options: dict[str, Any]) -> Array:
    items = codes & ITEM_MASK if options["grouped"] else codes
    stage = np.full(len(codes), options["default_stage"])
    for role in options["roles"] or []:
        stage[np.isin(items, role["codes"])] = role["stage"]
    return stage


def guide_for(code_of: Array, options: dict[str, Any]) -> Guide:
    codes = code_of.astype(np.int64)
    stage = stages(codes, options) if "roles" in options else np.full(len(codes), EITHER_SIDE)
    kin = options.get("kin") or []
    item_of = codes & ITEM_MASK if kin else np.zeros(len(codes), np.int64)
    items = max([item_of.max(initial=0), *(each["code"] for each in kin)]) + 1
    ancestors = np.full((items, max((len(each["ancestors"]) for each in kin), default=0)), -1, np.int64)
    for each in kin:
        ancestors[each["code"], : len(each["ancestors"])] = each["ancestors"]
    return Guide(
        np.array(options["floors"], np.int64),
        codes >> PART_SHIFT if options["grouped"] else np.zeros(len(codes), np.int64),
        item_of,
        ancestors,
        int(np.searchsorted(stage, EITHER_SIDE)),
        int(np.searchsorted(stage, CONSEQUENT_ONLY)) if options["leaves"] else len(codes),
        options["max_length"],
        options["kind"] == "free",
    )
