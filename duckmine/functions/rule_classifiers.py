"""The function that trains classifiers made of rules."""

from collections.abc import Sequence
from typing import Annotated, Any

from duckmine.database.sources import Column, Table
from duckmine.errors import Error
from duckmine.functions.basket_inputs import Edge
from duckmine.functions.generalized import check_one_kind_of_doubt
from duckmine.functions.parameters import Choice, ListOf, Number, Struct, Whole
from duckmine.functions.training import Costs, Supervised
from duckmine.models.queries import TrainingPlan

_MINING = {"min_support": 0.01, "min_confidence": 0.5, "max_length": None, "max_candidates": 1_000_000, "bins": None}
# The parameters that each algorithm takes, and their defaults.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "cmar": _MINING | {"coverage": 4},
    "cba": _MINING,
    "negation": _MINING | {"coverage": 4, "max_disjunction": 1, "max_exceptions": 3, "polarity": "both"},
    "boosted": {"min_support": 0.0, "max_length": 3, "max_rules": 60},
}


class RuleClassifier(Supervised):
    """A classifier made of rules that a person can read."""

    function_name = "rule_classifier"
    example = "FROM duckmine.rule_classifier('customers', target := 'churned', algorithm := 'cba')"

    algorithm: Annotated[
        str,
        Choice(
            "In CBA the first rule that holds decides; in the others all vote. Boosted rules are the most accurate.",
            *_DEFAULTS,
        ),
    ] = "cmar"
    min_support: Annotated[
        float | None, Number("Least share of the rows behind a rule: 0.01, or 0 for 'boosted'.", most=1)
    ] = None
    min_confidence: Annotated[
        float | None, Number("Least share of a rule's rows that it gets right; 0.5 by default.", most=1)
    ] = None
    coverage: Annotated[
        int | None, Whole("'cmar' and 'negation': how many rules are kept for each row; 4 by default.", 1, 1000)
    ] = None
    max_disjunction: Annotated[
        int | None, Whole("'negation': most alternatives in a conclusion; 1 by default.", 1, 3)
    ] = None
    max_exceptions: Annotated[
        int | None, Whole("'negation': most rows that may contradict a rule: 3, or 0 with a disjunction.")
    ] = None
    polarity: Annotated[
        str | None,
        Choice("'negation': what rules may do to a class; both by default.", "both", "prescribe", "exclude"),
    ] = None
    max_length: Annotated[
        int | None, Whole("Most conditions in a premise: 3 for 'boosted', else what `max_candidates` allows.", 1, 100)
    ] = None
    max_candidates: Annotated[
        int | None,
        Whole("Premises stop growing before more are counted, and the notes say so; 1,000,000 by default.", 1),
    ] = None
    max_rules: Annotated[int | None, Whole("'boosted': most rules; 60 by default.", 1, 1000)] = None
    bins: Annotated[
        dict[str, list[float]] | None,
        Struct(ListOf(Edge("Where to cut columns of numbers; the others are cut by entropy.")), "{age: [25, 40]}"),
    ] = None
    costs: Costs = None

    def check(self) -> None:
        defaults = _DEFAULTS[self.algorithm]
        for name in self.parameters:
            users = [repr(algorithm) for algorithm, taken in _DEFAULTS.items() if name in taken]
            if users and name not in defaults and (value := getattr(self, name)) is not None:
                raise Error(
                    f"{name} is {value!r}, but algorithm {self.algorithm!r} has no use for it; "
                    f"leave it out, or set algorithm to {' or '.join(users)}."
                )
        check_one_kind_of_doubt(self.max_disjunction, self.max_exceptions)
        if (self.max_disjunction or 1) > 1:
            self.max_exceptions = 0
        for name, default in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, default)

    def check_task(self, task: str) -> None:
        if task != "classification":
            raise Error(
                f"target {self.target!r} is taken for an amount, but rules predict classes; "
                "set task to 'classification', or use tree."
            )

    def plan(self, table: Table, reserved: Sequence[Column] = ()) -> TrainingPlan:
        plan = super().plan(table, reserved)
        numbers = {each.name for each in plan.inputs if each.kind == "number"}
        for name, edges in (self.bins or {}).items():
            if not edges or table.column("bins", name).name not in numbers:
                raise Error(f"bins.{name} is {edges}, but it takes an input column of numbers and at least one edge.")
        return plan
