"""The last merges of a hierarchy."""

import altair as alt

from duckmine.models.clusters.hierarchy import Hierarchy
from duckmine.report.charts import COLOURS, GREY, INK, NUMBER, WHOLE, WIDE, chart, only, sized, tips
from duckmine.report.page import Figure

MOST_MERGES = 31


def figure(model: Hierarchy) -> list[Figure]:
    """Nothing, if there is only one leaf."""
    merges, heights = model.state["merges"].tolist(), model.state["heights"].tolist()
    if not merges:
        return []
    sizes, owners = model.state["leaf_sizes"].tolist(), model.state["owners"].tolist()
    leaves = len(sizes)
    for left, right in merges:
        sizes.append(sizes[left] + sizes[right])
        owners.append(owners[left] if owners[left] == owners[right] else None)
    first_shown = max(leaves, len(sizes) - MOST_MERGES)
    lines, ends = [], list[dict[str, object]]()

    def about(node: int) -> dict[str, object]:
        owner = owners[node]
        colour, segment = (GREY, "several") if owner is None else (COLOURS[owner % len(COLOURS)], str(owner + 1))
        return {"rows": sizes[node], "segment": segment, "colour": colour}

    def draw(node: int) -> tuple[float, float]:
        if node < first_shown:
            ends.append(about(node) | {"x": len(ends)})
            return len(ends) - 1, 0
        children, height = merges[node - leaves], heights[node - leaves]
        (left, _), (right, _) = tops = [draw(child) for child in children]
        lines.append(about(node) | {"x": left, "x2": right, "height": height, "y2": height})
        for child, (x, y) in zip(children, tops, strict=True):
            lines.append(about(child) | {"x": x, "x2": x, "height": height, "y2": y})
        return (left + right) / 2, height

    draw(len(sizes) - 1)
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.6, len(ends) - 0.4], nice=False))
    colour = alt.Color("colour:N", scale=None)
    tree = (
        chart(lines)
        .mark_rule(strokeWidth=2, strokeCap="square")
        .encode(
            x=x,
            x2="x2:Q",
            y=alt.Y("height:Q", axis=alt.Axis(title="Distance at which groups merge", tickCount=5)),
            y2="y2:Q",
            color=colour,
            tooltip=tips(segment="", rows=WHOLE, height=NUMBER),
        )
    )
    feet = chart(ends).encode(x=x, y=alt.datum(0), tooltip=tips(segment="", rows=WHOLE))
    rows = alt.Text("rows:Q", format="d" if sizes[-1] < 10_000 else ".2~s")
    drawing = (
        tree
        + feet.mark_text(dy=13, fontWeight="bold", limit=30).encode(text="segment:N", color=colour)
        + feet.mark_text(dy=28, fontSize=10, color=INK).encode(text=rows)
    )
    caption = "Groups that merge low are alike. Under each group are its segment and its number of rows."
    caption += only(len(ends) - 1, len(merges), "last merges")
    return [Figure("How the groups merge", caption, sized(drawing, 280, WIDE), wide=True)]
