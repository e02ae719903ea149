"""The measures of a rule, as SQL over its four counts."""

from string import Template

# Each is one division of exact products, so rules that tie on paper tie here.
FORMULAS = {
    "support": "$both / $baskets",
    "confidence": "$both / $antecedent",
    "lift": "$both * $baskets / ($antecedent * $consequent)",
    "leverage": "($both * $baskets - $antecedent * $consequent) / ($baskets * $baskets)",
    "conviction": (
        "CASE WHEN $both = $antecedent THEN CAST('infinity' AS DOUBLE) "
        "ELSE $antecedent * ($baskets - $consequent) / ($baskets * ($antecedent - $both)) END"
    ),
}


def measure(name: str, **counts: str) -> str:
    """SQL for a measure, given SQL for the counts `both`, `antecedent`, `consequent` and `baskets`."""
    return Template(FORMULAS[name]).substitute({key: f"CAST({sql} AS DOUBLE)" for key, sql in counts.items()})
