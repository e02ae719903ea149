"""The function that forecasts."""

from typing import Annotated, Any

from duckmine.database.sources import Column, Table
from duckmine.errors import Error, remedy
from duckmine.forecasting import queries
from duckmine.forecasting.queries import OWN_METHODS, STEPS
from duckmine.functions.declaration import Binding, TableFunction
from duckmine.functions.parameters import Choice, Kind, Number, Source, Struct, Text, Whole
from duckmine.functions.training import Supervised, supervised_methods

# The estimator among the candidates of 'auto'. Its size is fixed, since it is fitted again for the backtests.
_AUTO_ESTIMATOR = "boost", {"trees": 80, "max_leaves": 15, "min_leaf": 20, "early_stopping": False}
# What an estimator is planned on. The task puts the real lags in the place of this one.
_LAGS = Table("source", "", [Column("lag", "DOUBLE"), Column("change", "DOUBLE")])


class Forecast(TableFunction):
    """The next values of one or many series, with intervals measured by backtests.

    It finds the step and the season. Every series is forecast for the steps after the table's last time.
    """

    function_name = "forecast"
    returns = "any series column, then `time, forecast, lower, upper, method, notes`, and `actual` with `history`"
    example = "FROM duckmine.forecast('customers', time := 'joined', value := 'lines', horizon := 3, step := 'month')"

    source: Annotated[Any, Source("The history.")]
    time: Annotated[str, Text("A column of dates, timestamps or integers.")]
    value: Annotated[str, Text("The column of numbers to forecast.")]
    horizon: Annotated[int, Whole("How many steps to forecast.", 1, 10_000)]
    series: Annotated[str | None, Text("A column, such as the product, with a series for each value.")] = None
    method: Annotated[
        str, Text("`auto`, `naive`, `seasonal_naive`, `smoothing`, or a function that estimates, such as `mlp`.")
    ] = "auto"
    options: Annotated[dict[str, Any] | None, Struct(Kind("The estimator's arguments."), "{'trees': 50}")] = None
    level: Annotated[float, Number("The share of future values that the interval should hold.", 0.01, 0.999)] = 0.9
    step: Annotated[
        str | None, Choice("Gather the rows into these periods; by default the times' own step.", *STEPS)
    ] = None
    season: Annotated[int | None, Whole("The steps in a season, or 1 for none; by default it is found.", 1)] = None
    repeats: Annotated[str, Choice("How the rows of one time are combined.", "sum", "mean")] = "sum"
    gaps: Annotated[
        str,
        Choice("What a time without a row is: `auto` is zero if rows often share a time.", "auto", "zero", "unknown"),
    ] = "auto"
    seed: Annotated[int, Whole("Chooses among the estimator's random results.")] = 0
    history: Annotated[int, Whole("How many past steps to give too, with their values in `actual`.", 0, 10_000)] = 0

    def check(self) -> None:
        self._estimator()

    def _estimator(self) -> dict[str, Any] | None:
        method, options, estimators = self.method.lower(), self.options or {}, supervised_methods()
        del estimators["rule_classifier"]  # It predicts only classes.
        if method not in (known := ["auto", *OWN_METHODS, *estimators]):
            raise Error(f"method is {self.method!r}, which cannot forecast; {remedy(method, known)}")
        if options and method not in estimators:
            raise Error(f"options is given, but method {method!r} takes none; leave it out, or name an estimator.")
        for name in options:
            if name in Supervised.parameters or name in ("validation", "id"):
                raise Error(f"options holds {name}, which forecast settles; take it out.")
        if method in OWN_METHODS:
            return None
        name, options = _AUTO_ESTIMATOR if method == "auto" else (method, options)
        shared: dict[str, Any] = {"source": "lags", "target": "change", "seed": self.seed}
        return estimators[name](**shared | options).plan(_LAGS).as_options()

    def query(self, binding: Binding) -> str:
        options = self.arguments() | {"method": self.method.lower(), "estimator": self._estimator()}
        del options["source"], options["options"]
        return queries.forecast(binding.tables["source"], binding.owner, options)
