"""The options of `itemsets` and `rules` by enumeration and filtering, on a random shop."""

import random
from collections import Counter
from fractions import Fraction
from math import comb

import brute_force
import pyarrow as pa

# Item 7 has no group, and item 2 is in two.
TAXONOMY = [(0, "a", "x"), (1, "a", "x"), (2, "b", "x"), (2, "c", "y"), (3, "c", "y"), (4, None, "y"), (5, "5", None)]


def taxonomy_table():
    return pa.table(dict(zip(("item", "fine", "coarse"), zip(*TAXONOMY, strict=True), strict=True)))


def shop(seed, baskets=90):
    """Rows in which item 1 tends to come with item 3, and 4 always comes with 0. Stores reuse basket numbers."""
    chance, rows = random.Random(seed), []
    for number in range(baskets):
        store, day = chance.choice(["north", "north", "south", None]), chance.choice(["Sat", "Sun", None])
        items = chance.choices(range(8), k=chance.randint(0, 4))
        items += [3] * (1 in items and chance.random() < 0.9) + [0] * (4 in items)
        for item in items or [None]:
            line = {"quantity": chance.choice([-1, *[1] * 12]), "paid": chance.randint(1, 40) / 4}
            rows.append({"basket": number // 2, "item": item, "store": store, "day": day, **line})
    chance.shuffle(rows)
    return rows


def _lineages():
    for item, fine, coarse in TAXONOMY:
        yield [str(item), *([f"fine={fine}"] if fine else []), *([f"coarse={coarse}"] if coarse else [])]


KIN = {(low, high) for line in _lineages() for at, low in enumerate(line) for high in line[at + 1 :]}


def parts(rows, options):
    """{part: baskets}, each basket a dict of what was paid for each item."""
    as_text = "taxonomy" in options or "virtual_items" in options
    lines = {}
    for row in rows:
        if "quantity" not in options or row["quantity"] > 0:
            lines.setdefault((row["store"] if "group_by" in options else None, row["basket"]), []).append(row)
    found = {}
    for (part, _), own in lines.items():
        if len({row["item"] for row in own} - {None}) > options.get("max_basket_size", 99):
            continue
        basket = Counter()
        for row in own:
            if row["item"] is not None:
                item = str(row["item"]) if as_text else row["item"]
                for each in [item, *(high for low, high in KIN if low == item and "taxonomy" in options)]:
                    basket[each] += row["paid"]
            if "virtual_items" in options and row["day"]:
                basket[f"day={row['day']}"] = 0
        found.setdefault(part, []).append(basket)
    return found


def _counts(baskets, options, longest):
    ignored = set(map(str, options.get("ignore_items", [])))
    kept = [[item for item in basket if str(item) not in ignored] for basket in baskets]
    counts = brute_force.itemsets(kept, max_length=longest)
    return {items: n for items, n in counts.items() if not any((a, b) in KIN for a in items for b in items)}


def _frequent(count, length, total, options):
    supports = options.get("min_support", [0])
    least = options.get("min_count", 5 if "group_by" in options else 1)
    return count >= least and count / total >= supports[min(length, len(supports)) - 1]


def _amount(baskets, items, options):
    return (sum(basket[item] for basket in baskets if set(items) <= basket.keys() for item in items),) * (
        "amount" in options
    )


def itemsets(rows, options):
    """{(part, items): (count, support[, amount])}"""
    found = {}
    for part, baskets in parts(rows, options).items():
        total, counts = len(baskets), _counts(baskets, options, None)
        counts = {items: n for items, n in counts.items() if _frequent(n, len(items), total, options)}
        kind, dropped = options.get("kind", "all"), set()
        for items, count in counts.items():
            for subset in (items[:at] + items[at + 1 :] for at in range(len(items))):
                same = counts.get(subset, total) == count
                if kind == "maximal" or (kind == "closed" and same):
                    dropped.add(subset)
                if kind == "free" and same:
                    dropped.add(items)
        kept = [items for items in counts.keys() - dropped if len(items) <= options.get("max_length", 99)]
        for items in sorted(kept, key=lambda items: (-counts[items], len(items), items))[: options.get("top_k")]:
            found[part, items] = (counts[items], counts[items] / total, *_amount(baskets, items, options))
    return found


def fisher(both, antecedent, consequent, total):
    ways = sum(comb(consequent, i) * comb(total - consequent, antecedent - i) for i in range(both, antecedent + 1))
    return ways / comb(total, antecedent)


def rules(rows, options):
    """{(part, antecedent, consequent): (count, confidence, lift[, amount])}"""
    found, by_part, most = {}, parts(rows, options), options.get("max_consequent", 1)
    distinct = len({item for baskets in by_part.values() for basket in baskets for item in basket})

    def within(items, name):
        return name not in options or set(map(str, items)) <= set(map(str, options[name]))

    for part, baskets in by_part.items():
        total, counts, kept = len(baskets), _counts(baskets, options, options.get("max_length", 4)), {}
        for items, count in counts.items():
            for right in brute_force.subsets(items, most) if _frequent(count, len(items), total, options) else ():
                left = tuple(item for item in items if item not in right)
                if not (left and within(left, "antecedent_in") and within(right, "consequent_in")):
                    continue
                confidence, lift = Fraction(count, counts[left]), count * total / (counts[left] * counts[right])
                if float(confidence) >= options["min_confidence"] and lift >= options.get("min_lift", 0):
                    kept[left, right] = (count, confidence, lift)
        for (left, right), (count, confidence, _) in list((every := dict(kept)).items()):
            shorter = (
                every[less, right][1] for less in brute_force.subsets(left) if less != left and (less, right) in every
            )
            redundant = "prune_redundant" in options and max(shorter, default=0) >= confidence
            length = len(left) + len(right)
            splits = sum(comb(length, size) for size in range(1, min(most, length - 1) + 1))
            tests = len(by_part) * 2 ** (length - 1) * comb(distinct, length) * splits
            accidental = "significance" in options and (
                fisher(count, counts[left], counts[right], total) * tests > options["significance"]
            )
            if redundant or accidental:
                del kept[left, right]
        for sides in sorted(kept, key=lambda sides: ([-x for x in kept[sides]], sides))[: options.get("top_k")]:
            found[part, *sides] = (*map(float, kept[sides]), *_amount(baskets, sides[0] + sides[1], options))
    return found
