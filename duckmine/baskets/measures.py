"""The measures of a rule, as SQL over its four counts. The manual's page is written from this table."""

from string import Template
from typing import NamedTuple


class Measure(NamedTuple):
    sql: str
    formula: str
    meaning: str


def _ratio(top: str, bottom: str, otherwise: str = "NULL") -> str:
    return f"CASE WHEN {bottom} = 0 THEN {otherwise} ELSE ({top}) / ({bottom}) END"


def _tail(first: str, last: str, mean: str, log_term: str) -> str:
    """The sum of a distribution's terms `$i` from `first` to `last`, less those too far from its mean to count."""
    reach = f"(10 * sqrt({mean}) + 30)"
    begin, end = (
        f"greatest({first}, least({last}, {mean}) - {reach})",
        f"least({last}, greatest({first}, {mean}) + {reach})",
    )
    terms = f"list_transform(range(CAST({begin} AS BIGINT), CAST({end} AS BIGINT) + 1), lambda $i: exp({log_term}))"
    return f"least(1, coalesce(list_sum({terms}), 0))"


def _log_choose(n: str, k: str) -> str:
    return f"(lgamma({n} + 1) - lgamma({k} + 1) - lgamma({n} - ({k}) + 1))"


_INFINITY = "CAST('infinity' AS DOUBLE)"
_EXCESS = "($both * $baskets - $antecedent * $consequent)"
_MARGINS = "($antecedent * $consequent * ($baskets - $antecedent) * ($baskets - $consequent))"
_EXPECTED_MISSES = "($antecedent * ($baskets - $consequent) / $baskets)"
_HYPERGEOMETRIC = (
    f"{_log_choose('$consequent', '$i')} + {_log_choose('$baskets - $consequent', '$antecedent - $i')}"
    f" - {_log_choose('$baskets', '$antecedent')}"
)
_POISSON = f"$i * ln(greatest({_EXPECTED_MISSES}, 1e-300)) - {_EXPECTED_MISSES} - lgamma($i + 1)"

# The standard ones are each one division of exact products, so rules that tie on paper tie here.
MEASURES = {
    "support": Measure("$both / $baskets", "n / N", "The share of baskets that hold the whole rule."),
    "confidence": Measure("$both / $antecedent", "n / x", "How often the rule holds where it applies."),
    "lift": Measure("$both * $baskets / ($antecedent * $consequent)", "nN / xy", "1 if the sides are independent."),
    "leverage": Measure(f"{_EXCESS} / ($baskets * $baskets)", "(nN - xy) / N²", "The support beyond chance."),
    "conviction": Measure(
        f"CASE WHEN $both = $antecedent THEN {_INFINITY} "
        "ELSE $antecedent * ($baskets - $consequent) / ($baskets * ($antecedent - $both)) END",
        "x(N - y) / N(x - n)",
        "Exceptions expected by chance, over those seen; infinite at a confidence of 1.",
    ),
    "coverage": Measure("$antecedent / $baskets", "x / N", "The share of baskets that the rule applies to."),
    "added_value": Measure(f"{_EXCESS} / ($antecedent * $baskets)", "n / x - y / N", "The confidence beyond chance."),
    "certainty": Measure(
        _ratio(_EXCESS, "$antecedent * ($baskets - $consequent)"),
        "(nN - xy) / x(N - y)",
        "Loevinger's index: the share of chance exceptions that are avoided.",
    ),
    "jaccard": Measure("$both / ($antecedent + $consequent - $both)", "n / (x + y - n)", "Both sides, given either."),
    "cosine": Measure(
        "$both / sqrt($antecedent * $consequent)", "n / √(xy)", "The geometric mean of both confidences."
    ),
    "kulczynski": Measure(
        "($both / $antecedent + $both / $consequent) / 2", "(n / x + n / y) / 2", "The mean of both confidences."
    ),
    "odds_ratio": Measure(
        _ratio(
            "$both * ($baskets - $antecedent - $consequent + $both)",
            "($antecedent - $both) * ($consequent - $both)",
            f"CASE WHEN {_MARGINS} > 0 THEN {_INFINITY} END",
        ),
        "n(N - x - y + n) / (x - n)(y - n)",
        "The odds of the consequent with the antecedent, over those without it.",
    ),
    "zhang": Measure(
        _ratio(_EXCESS, "greatest($both * ($baskets - $antecedent), $antecedent * ($consequent - $both))"),
        "(nN - xy) / max(n(N - x), x(y - n))",
        "From -1 (the sides exclude each other) to 1.",
    ),
    "phi": Measure(_ratio(_EXCESS, f"sqrt({_MARGINS})"), "(nN - xy) / √(xy(N - x)(N - y))", "The sides' correlation."),
    "chi_square": Measure(
        _ratio(f"$baskets * {_EXCESS} * {_EXCESS}", _MARGINS), "N phi²", "Pearson's statistic, with no correction."
    ),
    "fisher": Measure(
        _tail("$both", "least($antecedent, $consequent)", "($antecedent * $consequent / $baskets)", _HYPERGEOMETRIC),
        "P(Hypergeometric(N, y, x) ≥ n)",
        "The one-sided p-value of Fisher's exact test, for this rule alone.",
    ),
    "implication_intensity": Measure(
        f"1 - {_tail('0', '($antecedent - $both)', _EXPECTED_MISSES, _POISSON)}",
        "P(Poisson(x(N - y) / N) > x - n)",
        "Gras's measure: how likely chance is to make more exceptions.",
    ),
}
STANDARD = tuple(MEASURES)[:5]


def measure(name: str, **counts: str) -> str:
    """SQL for a measure, given SQL for the counts `both`, `antecedent`, `consequent` and `baskets`."""
    doubles = {key: f"CAST({sql} AS DOUBLE)" for key, sql in counts.items()}
    return Template(MEASURES[name].sql).substitute(doubles, i="__dm_i")


def rule_measure(name: str, consequent: str = "r.consequent_count", baskets: str = "r.baskets") -> str:
    """SQL for a measure of the coded rule `r`."""
    return measure(name, both="r.count", antecedent="r.antecedent_count", consequent=consequent, baskets=baskets)


def manual_page() -> str:
    """The text of docs/measures.md."""
    rows = "".join(f"| `{name}` | {each.formula} | {each.meaning} |\n" for name, each in MEASURES.items())
    return (
        "# Measures of a rule\n\nWritten by `docs/write_measures.py` from the formulas that the queries use. "
        f"Every rule comes with the first {len(STANDARD)};\n`measures` adds others as columns.\n\n```sql\n"
        "FROM duckmine.rules('sales', basket := 'receipt', item := 'product', measures := ['chi_square', 'jaccard']);\n"
        "```\n\nOf N baskets, x hold the antecedent, y the consequent and n both (the `count`). A measure that comes "
        "to 0 / 0,\nbecause one side is in every basket, is NULL.\n\n"
        f"| measure | formula | meaning |\n|---|---|---|\n{rows}"
    )
