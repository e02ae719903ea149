"""How near a regression's estimates come. DuckDB counts the rows into bins."""

import math

import altair as alt

from duckmine.database.text import literal
from duckmine.errors import Error
from duckmine.report.charts import BLUE, INK, NUMBER, WHOLE, amount, chart, sized, summarised, tips
from duckmine.report.page import Figure, Page
from duckmine.report.trial import Trial

_BINS = 40


def judge(page: Page, trial: Trial) -> None:
    """Adds the figures and facts."""
    target, actual = trial.fitted.schema.target, f"CAST({trial.actual} AS DOUBLE)"
    pairs = trial.con.sql(
        f"SELECT {trial.call('predict')} AS estimate, {actual} AS actual FROM {trial.rows} WHERE isfinite({actual})"
    ).materialize()
    [fit] = summarised(pairs, "report_fit")
    if not fit["rows"]:
        raise Error(f"source has no row with a value of {target!r}; pass rows whose outcome is known.")
    page.facts |= {
        "rows judged, those with a target": f"{fit['rows']:,}",
        "mean absolute error": amount(fit["mae"]),
        "root mean squared error": amount(math.sqrt(fit["mse"])),
    }
    if fit["variance"]:
        page.facts["R², the share of variance explained"] = f"{1 - fit['mse'] / fit['variance']:.3f}"

    def binned(x: str, y: str, low: float, high: float) -> tuple[list[dict[str, float]], list[float], str]:
        step = _round_step((high - low) / _BINS or abs(high) / _BINS or 1.0)
        first, last = math.floor(low / step), math.floor(high / step)
        cells = summarised(pairs, "report_bins", x=x, y=y, step=literal(step), first=first, last=last)
        outside = fit["rows"] - sum(cell["rows"] for cell in cells)
        part = f" {outside:,} extreme row(s) lie outside the picture." if outside else ""
        return cells, [first * step, (last + 1) * step], part

    cells, span, part = binned("r.estimate", "r.actual", fit["low"], fit["high"])
    scale = alt.Scale(domain=span, nice=False, zero=False)
    shade = alt.Scale(type="sqrt", range=["#dbe7f4", "#123f6e"], zero=False)
    grid = (
        chart(cells)
        .mark_rect()
        .encode(
            x=alt.X("x:Q", scale=scale, axis=alt.Axis(title=f"Estimated {target}", tickCount=6)),
            y=alt.Y("y:Q", scale=scale, axis=alt.Axis(title=f"Actual {target}", tickCount=6, titleLimit=300)),
            x2="x2:Q",
            y2="y2:Q",
            color=alt.Color("rows:Q", scale=shade, legend=alt.Legend(title="Rows", tickMinStep=1)),
            tooltip=tips(rows=WHOLE),
        )
    )
    exact = chart({"x": end, "y": end} for end in span).mark_line(color=INK, strokeDash=[4, 4], strokeWidth=1)
    caption = f"Rows on the dashes are estimated exactly; those above are underestimated.{part}"
    page.figures.append(
        Figure(f"Actual against estimated {target}", caption, sized(grid + exact.encode(x="x:Q", y="y:Q")))
    )

    error = "r.estimate - r.actual"
    cells, _, part = binned(error, error, *fit["errors"])
    histogram = (
        chart({"from": cell["x"], "to": cell["x2"], "rows": cell["rows"]} for cell in cells)
        .mark_rect(color=BLUE, stroke="white", strokeWidth=0.5)
        .encode(
            x=alt.X("from:Q", axis=alt.Axis(title=f"Estimated less actual {target}", tickCount=6, grid=False)),
            x2="to:Q",
            y=alt.Y("rows:Q", axis=alt.Axis(title="Rows", tickCount=5, tickMinStep=1)),
            y2=alt.datum(0),
            tooltip=tips(**{"from": NUMBER, "to": NUMBER, "rows": WHOLE}),
        )
    )
    caption = f"Rows by their error. Those to the right of zero are overestimated.{part}"
    page.figures.append(Figure("How large the errors are", caption, sized(histogram)))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor >= least)
