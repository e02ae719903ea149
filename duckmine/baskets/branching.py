"""What the native searches share: their inputs, and a limit on their results across threads."""

from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa

from duckmine.compute.gathering import Gathering
from duckmine.compute.workers import Workers
from duckmine.errors import Error

# Fixed, so that the order of the result does not depend on the number of threads.
BRANCH_GROUPS = 16

Found = TypeVar("Found")


def has_items(baskets: list[pa.Array]) -> bool:
    return any(len(batch.values) > batch.values.null_count for batch in baskets)


class BranchingSearch(Gathering):
    """Is fed batches of baskets, and one row of `totals` that adds to its options."""

    def feed(self, part: str, rows: pa.Array) -> None:
        if part == "totals":
            self.options |= rows[0].as_py()
        else:
            super().feed(part, rows)

    def _branches(
        self, workers: Workers, search: Callable[[int, int], tuple[Found, int]], roots: int, things: str
    ) -> list[Found]:
        """`search(group, allowance)` gives what a group of branches holds, and how much that counts for the limit."""
        limit = self.options["limit"] + (roots if self.options.get("pairs") else 0)
        sizes: list[int] = []

        def within_limit(group: int) -> Found:
            found, size = search(group, limit - sum(sizes))
            workers.checkpoint()  # A kernel that was stopped has found only a part.
            sizes.append(size)
            if sum(sizes) > limit:
                raise Error(self.options["too_many"])
            return found

        return workers.map(within_limit, range(min(BRANCH_GROUPS, roots)), f"counting {things}")
