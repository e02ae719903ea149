"""The rule classifiers against their definitions, worked out with no pruning, and against worked examples."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import duckmine
from duckmine.features.feature import Feature
from duckmine.models.conditions import Condition, pack, unpack
from duckmine.models.matching import Matcher
from duckmine.models.rule_classifiers.items import entropy_cuts
from duckmine.models.rule_classifiers.ranking import chi_square, weighted_chi_square

COLUMNS, MIN_COUNT, ROWS = "abcde", 4, 100


def random_table(seed):
    chance = np.random.default_rng(seed)
    cells = chance.integers(0, 3, (ROWS, len(COLUMNS)))
    labels = (cells[:, 0] + (cells[:, 1] > cells[:, 2]) + (chance.random(ROWS) < 0.1 * (seed % 3))) % (2 + seed % 2)
    columns = {name: np.array(list("xyz"))[values] for name, values in zip(COLUMNS, cells.T, strict=True)}
    items = {f"{name} = '{v}'": frozenset(np.flatnonzero(columns[name] == v)) for name in COLUMNS for v in "xyz"}
    classes = [frozenset(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
    return pa.table(columns | {"y": labels}), items, classes


def premises(items):
    """Every premise that holds for some row, shortest first, with its rows."""
    found = {(): frozenset(range(ROWS))}
    for length in range(1, len(COLUMNS) + 1):
        for premise in combinations(items, length):
            if rows := found.get(premise[:-1], frozenset()) & items[premise[-1]]:
                found[premise] = rows
    return found


def subsets(items):
    return (each for length in range(len(items)) for each in combinations(items, length))


def association(rows, members, among):
    """Chi-square from observed and expected counts; 0 unless the association is positive."""
    if len(rows & members) * len(among) <= len(rows) * len(members & among):
        return 0
    cells = [(one, other) for one in (rows, among - rows) for other in (members & among, among - members)]
    return sum((len(a & b) - (e := len(a) * len(b) / len(among))) ** 2 / e for a, b in cells)


def covered(rules, coverage, rows=range(ROWS)):
    """Of `(text, rows, right rows, length, weight)`, those that coverage keeps, each with the rows that it took."""
    needs = dict.fromkeys(rows, coverage)
    for rule in sorted(rules, key=lambda r: (-Fraction(len(r[2]), len(r[1])), -len(r[2]), r[3])):
        taken = {row for row in rule[1] if needs.get(row)}
        if taken & rule[2]:
            needs |= {row: needs[row] - 1 for row in taken}
            yield *rule, taken


def class_rules(items, classes, least_association):
    held = premises(items)
    for label, members in enumerate(classes):
        confidence = {premise: Fraction(len(rows & members), len(rows)) for premise, rows in held.items()}
        for premise, rows in held.items():
            chi2 = association(rows, members, held[()])
            strong = len(rows & members) >= MIN_COUNT and confidence[premise] >= 0.5 and chi2 > least_association
            if strong and all(confidence[general] < confidence[premise] for general in subsets(premise)):
                p, c = len(rows), len(members)
                e = sum(1 / (one * other) for one in (p, ROWS - p) for other in (c, ROWS - c))
                weight = chi2**2 / ((min(p, c) - p * c / ROWS) ** 2 * ROWS * e)
                yield f"{' and '.join(premise)} => {label}", rows, rows & members, len(premise), weight


def described(con, table, **options):
    model = duckmine.rule_classifier(table, "y", min_support=MIN_COUNT / ROWS, con=con, **options)
    return model, model.describe().filter("kind = 'rule'").select("description, count, value").fetchall()


@pytest.mark.parametrize("seed", range(6))
def test_cba_is_the_list_that_its_definition_gives(con, seed):
    table, items, classes = random_table(seed)
    texts, left, right = [], set(range(ROWS)), 0
    lists = [(max(map(len, classes)), [])]
    for text, _, right_rows, _, _, taken in covered(class_rules(items, classes, 0), 1):
        texts, left, right = [*texts, text], left - taken, right + len(taken & right_rows)
        lists.append((right + max(len(left & members) for members in classes), texts))
    right, texts = max(lists, key=lambda pair: pair[0])
    model, found = described(con, table, algorithm="cba")
    assert texts and [text for text, _, _ in found[:-1]] == texts
    assert (model.predict(table) == table["y"].to_numpy()).sum() == right


@pytest.mark.parametrize("seed", range(6))
def test_cmar_keeps_and_weighs_what_its_definition_does(con, seed):
    table, items, classes = random_table(seed)
    expected = list(covered(class_rules(items, classes, 3.8415), 2 + seed % 3))
    model, found = described(con, table, coverage=2 + seed % 3)
    assert {text: weight for text, _, weight in found} == pytest.approx({rule[0]: rule[4] for rule in expected})
    sums = np.zeros((ROWS, len(classes)))
    for text, rows, _, _, weight, _ in expected:
        sums[list(rows), int(text[-1])] += weight
    assert (model.predict(table) == sums.argmax(axis=1))[sums.any(axis=1)].all()


def negation_rules(items, members, excludes, width, slack):
    """The rules of one class and polarity whose premise and absent items are both minimal."""
    held = premises(items)
    everyone = held[()]
    targets = everyone - members if excludes else members

    def remaining(premise, absent):
        return held[premise].difference(*(items[item] for item in absent))

    def is_rule(premise, absent):
        return len(remaining(premise, absent) - targets) <= slack

    def allowed(premise, absent):
        fixed = {item[0] for item in premise}
        return frozenset(item for item in items if item in premise or (item[0] not in fixed and item not in absent))

    seen = set()
    for premise, rows in held.items():
        if len(rows & members if excludes else rows) < MIN_COUNT:
            continue
        if any(len(held[general] - targets) == len(rows - targets) for general in subsets(premise)):
            continue
        others = [item for item in items if item not in premise]
        for absent in (each for length in range(width + excludes) for each in combinations(others, length)):
            if not is_rule(premise, absent) or any(is_rule(premise, fewer) for fewer in subsets(absent)):
                continue
            left = remaining(premise, absent)
            weight = association(left, targets, rows if absent else everyone)
            minimal = not any(is_rule(general, absent) for general in subsets(premise))
            if minimal and weight > 3.8415 and 2 * len(left & targets) >= len(left):
                if allowed(premise, absent) not in seen:
                    yield "", left, left & targets, (len(premise), len(absent)), -weight if excludes else weight
                seen.add(allowed(premise, absent))


@pytest.mark.parametrize(("width", "slack"), [(1, 0), (1, 2), (2, 0), (3, 0)])
@pytest.mark.parametrize("polarity", ["prescribe", "exclude"])
def test_negation_finds_and_weighs_what_its_definition_does(con, polarity, width, slack):
    table, items, classes = random_table(width + slack)
    excludes = polarity == "exclude"
    expected = [rule for members in classes for rule in negation_rules(items, members, excludes, width, slack)]
    options = {"polarity": polarity, "max_disjunction": width, "max_exceptions": slack}
    model, found = described(con, table, algorithm="negation", coverage=1000, **options)
    assert expected and "Premises stop" not in str(model.notes)
    assert sorted((rows, round(weight, 6)) for _, rows, weight in found) == sorted(
        (len(rows), round(weight, 6)) for _, rows, _, _, weight in expected
    )
    # With a low coverage the search prunes; each row must still get a rule as good as its best.
    few = {rows for _, rows, _ in described(con, table, algorithm="negation", coverage=1, **options)[1]}
    assert slack or max(few) == max(len(rule[1]) for rule in expected)


@pytest.mark.parametrize("options", [{}, {"max_disjunction": 2}])
def test_no_rule_votes_twice(con, options):
    a, b, c, d = np.random.default_rng(0).random((4, 400)) < 0.5
    table = pa.table({"a": a, "b": b, "c": c, "d": d, "y": (a & b) | (c & d)})
    rules = [text.split(" => ") for text, _, _ in described(con, table, algorithm="negation", **options)[1]]
    rules = [(frozenset(premise.split(" and ")), conclusion) for premise, conclusion in rules]
    assert len(set(rules)) == len(rules) and ({"a", "b"}, "not false") in rules


def test_cmars_worked_weights():
    for premise, label, joint, chi2, weight in [(30, 50, 18, 88.652, 27.362), (200, 450, 199, 33.426, 30.167)]:
        table = np.array([joint]), np.array([premise]), label, 500
        assert [*chi_square(*table), *weighted_chi_square(*table)] == pytest.approx([chi2, weight], abs=1e-3)


def test_entropy_cuts_only_where_they_pay():
    assert entropy_cuts(np.array([[9, 0], [0, 0], [9, 0], [0, 20], [20, 0]])) == [2, 3]
    assert entropy_cuts(np.array([[6, 4], [4, 6]])) == []
    assert entropy_cuts(np.array([[600, 400], [400, 600]])) == [0]
    assert entropy_cuts(np.zeros((3, 2))) == []


def test_iris_gets_the_well_known_cuts(con, data):
    model = duckmine.rule_classifier(str(data / "uci/iris.csv"), "class", con=con)
    texts = " ".join(text for (text,) in model.describe()["description"].fetchall())
    assert "<= 4.75" in texts and "> 1.75" in texts


def test_matching_agrees_with_numpy_and_opposites_are_complements():
    chance = np.random.default_rng(0)
    matrix = np.where(chance.random((200, 2)) < 0.1, np.nan, chance.integers(0, 6, (200, 2)))
    features, (x, code) = [Feature("x", "number"), Feature("code", "text", list("abcdef"))], matrix.T
    cases = {
        Condition(0, 1, 3): (x > 1) & (x <= 3),
        Condition(0, up_to=2, or_unknown=True): ~(x > 2),
        Condition(0, above=4): x > 4,
        Condition(0, math.inf, or_unknown=True): np.isnan(x),
        Condition(1, codes=frozenset([0, 2, 3, 5])): np.isin(code, [0, 2, 3, 5]),
    }
    for condition, mask in cases.items():
        rules = unpack(pack([[condition], [condition.opposite(features[condition.feature])], []]))
        assert Matcher(rules, 2).first(matrix).tolist() == (~mask).tolist()
        assert Matcher(rules[1:], 2).first(matrix).tolist() == mask.tolist()
    with pytest.raises(ValueError):
        Matcher([[Condition(2)]], 2)


LOANS = """SELECT 20 + range % 50 AS age, range % 3 = 0 AS owner,
    CASE WHEN age > 45 AND NOT owner THEN 'bad' ELSE 'good' END AS risk FROM range(300)"""


def test_rules_read_in_the_users_own_terms(con):
    model = duckmine.rule_classifier(LOANS, "risk", algorithm="negation", bins={"AGE": [45]}, con=con)
    weights = dict(model.describe().select("description, value").fetchall())
    assert weights["age > 45 and not owner => not good"] < 0 < weights["age > 45 and not owner => bad"]
    sentence = model.explain({"age": 60, "owner": False})
    assert sentence.startswith("risk = bad") and f"=> bad ({weights['age > 45 and not owner => bad']:+.3g})" in sentence


def test_boosted_rules_are_few_and_their_weights_are_log_odds(con):
    table, items, _ = random_table(0)
    model = duckmine.rule_classifier(table, "y", algorithm="boosted", max_rules=12, max_length=1, con=con)
    parts = model.describe().filter("kind <> 'default'").select("description, prediction, value").fetchall()
    assert 2 < len(parts) <= 12 + 2 and "max_rules" in str(model.notes)
    odds = np.zeros(ROWS)
    for text, label, weight in parts:
        test = text.partition(" => ")[0]
        rows = set(range(ROWS)) - items.get(test.replace("<>", "="), set()) if test not in items else items[test]
        odds[list(rows)] += weight if label else -weight
    assert model.probability(table, 1) == pytest.approx(1 / (1 + np.exp(-odds)))


@pytest.mark.parametrize("limit", [{"max_length": 2}, {"max_candidates": 400}])
def test_a_limit_that_applies_is_in_the_notes(con, limit):
    table = random_table(1)[0]
    model, found = described(con, table, **limit)
    assert f"stop at 2 condition(s), because {next(iter(limit))}" in str(model.notes)
    assert max(text.count(" and ") for text, _, _ in found) == 1
    assert "stop" not in str(described(con, table)[0].notes)


@pytest.mark.parametrize("algorithm", ["cba", "cmar", "negation", "boosted"])
def test_noise_and_a_single_class_get_answers(con, algorithm):
    for target, expected in (("range % 5 = 0", False), ("true", True)):
        rows = f"SELECT range // 5 AS x, {target} AS y FROM range(50)"
        model = duckmine.rule_classifier(rows, "y", algorithm=algorithm, con=con)
        assert model.predict({"x": 3}) == expected and model.explain({"x": None}) and model.describe().fetchall()
        assert con.sql(model.to_sql(rows)).select("prediction").distinct().fetchall() == [(expected,)]
        assert algorithm == "boosted" or "No rule was kept" in str(model.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "cba", "coverage": 2}, "coverage is 2, but algorithm 'cba' has no use for it"),
        ({"algorithm": "negation", "max_disjunction": 2, "max_exceptions": 1}, "max_exceptions is 1 and"),
        ({"bins": {"owner": [1]}}, "bins.owner is"),
        ({"bins": {"agee": [1]}}, "did you mean 'age'"),
        ({"target": "age", "task": "regression"}, "rules predict classes"),
    ],
)
def test_refusals(con, options, message):
    with pytest.raises(duckmine.Error, match=message):
        duckmine.rule_classifier(LOANS, **{"target": "risk"} | options, con=con)


def test_rows_matched_in_blocks_give_the_same_model(con, monkeypatch):
    def rules():
        return duckmine.rule_classifier(random_table(1)[0], "y", con=con).describe().fetchall()

    at_once = rules()
    monkeypatch.setattr("duckmine.models.rule_classifiers.items._ROWS_AT_ONCE", 64)
    assert rules() == at_once and len(at_once) > 2
