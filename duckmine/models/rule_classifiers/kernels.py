"""The inner loops of the search for rules. `compute.bitsets` describes `bits` and lists of items."""

from collections.abc import Sequence

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.bitsets import BANNED, conjoin, count_common, count_missed, minimal_transversals, span
from duckmine.compute.intrinsics import trailing_zeros
from duckmine.compute.jit import lean_kernel


@lean_kernel
def join(last: Array, subsets: Array, first_child: Array, joined: Array) -> int:
    """The premises one item longer whose subsets are all in this level; how many, or one more than `joined` holds.

    A premise is known by its `subsets`: for each of its items, the place in the level before of the premise without
    that item. So the last is its parent, whose children start at `first_child`, in the order of their `last` items.
    """
    count, length = 0, subsets.shape[1]
    for node in range(len(last)):
        for sibling in range(node + 1, first_child[subsets[node, -1] + 1]):
            for place in range(length - 1):
                low, end = first_child[subsets[node, place]], first_child[subsets[node, place] + 1]
                high = end
                while low < high:
                    middle = (low + high) >> 1
                    if last[middle] < last[sibling]:
                        low = middle + 1
                    else:
                        high = middle
                if low == end or last[low] != last[sibling]:
                    break
                joined[count, place] = low
            else:
                joined[count, length - 1], joined[count, length] = sibling, node
                count += 1
                if count == len(joined):
                    return count
    return count


@lean_kernel
def count(bits: Array, premises: Array, parents: Array, sides: Array, least: int, held: Array, counts: Array) -> None:
    """Each premise's rows on both `sides`. The second is left at 0 if the first has fewer than `least`."""
    (first, end), (other_first, other_end) = span(sides[0]), span(sides[1])
    for node in range(len(premises)):
        if node == 0 or parents[node] != parents[node - 1]:
            conjoin(bits, premises[node, :-1], sides[0], first, end, held[0])
            conjoin(bits, premises[node, :-1], sides[1], other_first, other_end, held[1])
        counts[node, 0] = count_common(held[0], bits[premises[node, -1]], first, end)
        if counts[node, 0] >= least:
            counts[node, 1] = count_common(held[1], bits[premises[node, -1]], other_first, other_end)


@lean_kernel
def cover(
    bits: Array, rules: Array, aims: Array, targets: Array, waiting: Array, needs: Array, held: Array, last: Array
) -> None:
    """Keep each rule that holds for a waiting row among `targets[its aim]`; the aim of any other becomes -1.

    A kept rule lowers the `needs` of all the waiting rows that it holds for. At 0 a row stops waiting, and `last`
    gets the rule.
    """
    first, end = span(waiting)
    for rule in range(len(rules)):
        conjoin(bits, rules[rule], waiting, first, end, held)
        if count_common(held, targets[aims[rule]], first, end) == 0:
            aims[rule] = -1
            continue
        for word in range(first, end):
            rows = held[word]
            while rows:
                row, rest = 64 * word + trailing_zeros(rows), rows & (rows - np.uint64(1))
                needs[row] -= 1
                if needs[row] == 0:
                    waiting[word] ^= rows ^ rest
                    last[row] = rule
                rows = rest
        first, end = span(waiting)


@lean_kernel
def can_improve(bits: Array, premises: Array, right: Array, targets: Array, bars: Array, result: Array) -> None:
    """Whether each premise holds for one of the `targets` whose bar is below the premise's count of them."""
    first, end = span(targets)
    for node in range(len(premises)):
        for word in range(first, end):
            rows = targets[word]
            for item in premises[node]:
                rows &= bits[item, word]
            while rows and bars[64 * word + trailing_zeros(rows)] >= right[node]:
                rows &= rows - np.uint64(1)
            if rows:
                result[node] = True
                break


@lean_kernel
def negate(
    bits: Array,
    premises: Array,
    sides: Array,
    slack: int,
    held: Array,
    left: Array,
    banned: Array,
    stack: Array,
    facts: Array,
    found: Array,
    stop: Sequence[int],
) -> tuple[int, int]:
    """Find the minimal sets of items whose absence rids a premise, and none of its subsets, of its wrong rows.

    `sides` are the right rows and the wrong ones. `facts` gets each set's premise and the rows left on each side.
    Returns how many premises fitted in `found`, and their sets.
    """
    count, length = 0, premises.shape[1]
    (right_first, right_end), (first, end) = span(sides[0]), span(sides[1])
    for node in range(len(premises)):
        premise = premises[node]
        conjoin(bits, premise, sides[1], first, end, left[0])
        for item in range(len(banned)):
            banned[item] = 0
        for item in premise:
            banned[item] = BANNED
        total = count + minimal_transversals(bits, left, slack, banned, stack, found[count:], stop)
        if total > len(found):
            return node, count
        if total == count:
            continue
        conjoin(bits, premise, sides[0], right_first, right_end, held[length])
        for place in range(length):
            conjoin(bits, premise[:place], sides[1], first, end, held[place])
            conjoin(bits, premise[place + 1 :], held[place], first, end, held[place])
        for absent in found[count:total]:
            for place in range(length):
                if count_missed(bits, absent, held[place], first, end, slack) <= slack:
                    break
            else:
                facts[count, 0] = node
                facts[count, 1] = count_missed(bits, absent, held[length], right_first, right_end, 64 * right_end)
                facts[count, 2] = count_missed(bits, absent, left[0], first, end, slack) if slack else 0
                for place in range(len(absent)):
                    found[count, place] = absent[place]
                count += 1
    return len(premises), count
