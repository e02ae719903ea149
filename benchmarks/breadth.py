"""Every function, by size, by shape and by front: python benchmarks/breadth.py [sizes|shapes|fronts] [ARGUMENT...]

An argument is a function's name, or one of these, as in `sizes tree forest rows=100000,1000000 shape=wide cap=120`:

    rows=1000,100000    shape=narrow,wide,many    front=SQL,Python,server,shell,cold    cap=SECONDS
"""

import sys
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from breadth_cases import Call, labels, prepare
from breadth_fronts import FRONTS, NEW_PROCESS
from breadth_tables import SHAPES
from breadth_timer import Outcome, Timer, warm_up_of
from harness import heading, main, row, shown

DEFAULTS = {"rows": "100000", "shape": "narrow", "front": "SQL", "cap": "20"}
# Growth is counted from the first size at which fixed costs no longer hide it.
GROWTH_FROM = 100_000
# Time that grows this much faster than the rows is shown in bold.
SUPERLINEAR = 1.5


class Column(NamedTuple):
    rows: int
    shape: str
    front: str


def sizes(*arguments):
    survey("By size", arguments, rows="1000,100000,1000000,10000000")


def shapes(*arguments):
    survey("By shape", arguments, shape=",".join(SHAPES))


def fronts(*arguments):
    survey("By front", arguments, rows="1000,100000", front=",".join(FRONTS))


def survey(title, arguments, **varied):
    settings = DEFAULTS | varied | dict(each.split("=", 1) for each in arguments if "=" in each)
    chosen, columns = labels([each for each in arguments if "=" not in each]), _columns(settings)
    growth = _growth_columns(columns)
    with TemporaryDirectory() as folder, ExitStack() as cleanup:
        database = Path(folder) / "shop.duckdb"
        calls = [Call(label, column.shape, column.rows) for label in chosen for column in columns]
        prepare(database, [*calls, *map(warm_up_of, calls)])
        timers = {front: cleanup.enter_context(closing(Timer(front, database))) for front in FRONTS}
        linear = [f"growth (linear is {growth[1].rows / growth[0].rows:g})"] if growth else []
        heading(title, ["function", *_titles(columns), *linear])
        notes = {}
        for label in chosen:
            outcomes = _measure(label, columns, timers, float(settings["cap"]))
            cells = [_cell(column, outcomes) for column in columns]
            row(label.replace(":", ", "), *cells, *([_growth(*map(outcomes.get, growth))] if growth else []))
            for column_title, outcome in zip(_titles(columns), outcomes.values(), strict=True):
                if outcome.message:
                    notes.setdefault((label, " ".join(outcome.message.split())), []).append(column_title)
    print()
    for (label, message), titles in notes.items():
        print(f"- `{label}` ({'; '.join(titles)}): {message}")


def _columns(settings):
    rows, shapes, fronts = (settings[axis].split(",") for axis in Column._fields)
    if unknown := (settings.keys() - DEFAULTS.keys()) | (set(shapes) - SHAPES.keys()) | (set(fronts) - FRONTS.keys()):
        sys.exit(f"Not known: {', '.join(sorted(unknown))}.\n{__doc__}")
    return [Column(*each) for each in product(sorted(map(int, rows)), shapes, fronts)]


def _titles(columns):
    """Each column by what tells it from the others."""
    axes = [axis for axis, values in enumerate(zip(*columns, strict=True)) if len(set(values)) > 1] or [0]
    return [" ".join(shown(column[axis]) for axis in axes) for column in columns]


def _growth_columns(columns):
    """The two columns to compare, if the columns differ only in size."""
    large = [column for column in columns if column.rows >= GROWTH_FROM]
    return (large[0], large[-1]) if len(large) > 1 and len({column[1:] for column in columns}) == 1 else None


def _smaller(column, outcomes):
    """The same column at the size before, or None."""
    return max((each for each in outcomes if each[1:] == column[1:] and each.rows < column.rows), default=None)


def _measure(label, columns, timers, cap):
    outcomes = {}
    for column in columns:
        call, before = Call(label, column.shape, column.rows), outcomes.get(_smaller(column, outcomes))
        if before and before.kind in ("capped", "not run"):
            outcomes[column] = Outcome("not run")
            continue
        if column.front in NEW_PROCESS:
            timers["SQL"].warm_up(call)  # Leaves the kernels cached on disk.
        outcomes[column] = timers[column.front].measure(call, cap)
    return outcomes


def _cell(column, outcomes):
    outcome, smaller = outcomes[column], _smaller(column, outcomes)
    if not outcome.seconds:
        return outcome.kind
    text = f"> {outcome.seconds:g} s" if outcome.kind == "capped" else shown(outcome.seconds)
    before = outcomes[smaller].seconds if smaller else 0
    return f"**{text}**" if before and outcome.seconds / before > SUPERLINEAR * column.rows / smaller.rows else text


def _growth(small, large):
    if not (small.seconds and large.seconds):
        return ""
    return f"{'> ' * (large.kind == 'capped')}{shown(large.seconds / small.seconds)}"


if __name__ == "__main__":
    main({part.__name__: part for part in (sizes, shapes, fronts)})
