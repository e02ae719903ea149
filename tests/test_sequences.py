import random
import statistics
from datetime import timedelta

import brute_force
import pyarrow as pa
import pytest

import duckmine


def enumerated(rows, min_count, min_confidence, max_length, min_gap, max_gap):
    """{(antecedent, consequent): (count, support, confidence, lift, median_gap)}"""
    visits, buyers, gaps = {}, {}, {}
    for customer, time, item in rows:
        visits.setdefault((customer, time), set()).add(item)
    for (customer, time), items in visits.items():
        for antecedent in brute_force.subsets(items, max_length - 1):
            buyers.setdefault(antecedent, set()).add(customer)
            for other, later, item in rows:
                if other == customer and later > time and min_gap <= later - time <= max_gap:
                    gaps.setdefault((antecedent, (item,)), {}).setdefault(customer, []).append(later - time)
    total, found = len({row[0] for row in rows}), {}
    for (antecedent, consequent), own in gaps.items():
        confidence = len(own) / len(buyers[antecedent])
        if len(own) >= min_count and confidence >= min_confidence:
            lift, gap = confidence * total / len(buyers[consequent]), statistics.median(map(min, own.values()))
            found[antecedent, consequent] = (len(own), len(own) / total, confidence, lift, gap)
    return found


@pytest.mark.parametrize("seed", range(6))
def test_sequence_rules_equal_brute_force(con, engine, seed):
    chance = random.Random(seed)
    rows = [(chance.randrange(20), chance.randrange(9), chance.choice("abcdefg")) for _ in range(300)]
    options = {"min_count": 1 + seed % 3, "min_confidence": seed % 2 / 3, "max_length": 2 + seed // 2}
    options |= {"min_gap": chance.choice([0, 2, 3]), "max_gap": chance.choice([3, 5, 99])}
    table = pa.table(dict(zip("cti", zip(*rows, strict=True), strict=True)))
    found = duckmine.sequence_rules(table, "c", "i", "t", **options, engine=engine, con=con)
    found = found.select("antecedent, consequent, count, support, confidence, lift, median_gap").fetchall()
    expected = enumerated(rows, **options)
    assert len(found) == len(expected) > 0
    for antecedent, consequent, *measures in found:
        assert measures == pytest.approx(expected[tuple(antecedent), tuple(consequent)])


VISITS = """
    SELECT c, i, DATE '2024-01-01' + d AS t FROM (VALUES
    (1, 'printer', 0), (1, 'ink', 30), (2, 'printer', 0), (2, 'ink', 31), (3, 'printer', 0), (3, 'ink', 0),
    (4, 'ink', NULL), (NULL, 'ink', 3)) v(c, i, d)"""


def test_gaps_are_inclusive_and_the_same_day_is_not_later(con, engine):
    def mined(source=VISITS, **gaps):
        found = duckmine.sequence_rules(source, "c", "i", "t", min_confidence=0, **gaps, engine=engine, con=con)
        return found.select("rule, count, support, median_gap").fetchall()

    assert mined() == [("printer => ink", 2, 0.5, 30.5)]
    assert mined(max_gap="30 days") == [("printer => ink", 1, 0.25, 30)]
    assert mined(min_gap=timedelta(31)) == [("printer => ink", 1, 0.25, 31)]
    assert mined(VISITS + " LIMIT 0") == []


@pytest.mark.parametrize(
    ("time", "gap"),
    [
        *((f"CAST(c * 0.1 + later * 0.1 AS {kind})", 0.1) for kind in ("DECIMAL(4, 1)", "DECIMAL(38, 18)", "FLOAT")),
        ("CAST((c - 250) * 1234.57 + later * 0.07 AS DOUBLE)", 0.07),
        ("CAST(170000000000 + c * 0.7 + later * 0.000001 AS DECIMAL(18, 6))", 0.000001),
        ("1700000000000000000 + c * 1000003 + later", 1),
    ],
)
def test_a_gap_is_met_exactly_whatever_the_type_of_number(con, engine, time, gap):
    rows = f"SELECT c, later AS i, {time} AS t FROM range(500) a(c), range(3) b(later)"
    found = duckmine.sequence_rules(rows, "c", "i", "t", min_gap=gap, max_gap=gap, engine=engine, con=con)
    assert sorted(found.select("rule, count, median_gap").fetchall()) == [
        ("0 => 1", 500, pytest.approx(gap)),
        ("1 => 2", 500, pytest.approx(gap)),
    ]


def test_a_gap_may_be_wider_than_the_type_of_its_times(con):
    rows = f"SELECT 1 AS c, i, t::BIGINT AS t FROM (VALUES ('a', {-(2**63)}), ('b', {2**62})) v(i, t)"
    found = duckmine.sequence_rules(rows, "c", "i", "t", con=con)
    assert found.select("rule, median_gap").fetchall() == [("a => b", 3 * 2**62)]


def test_a_time_written_as_text_keeps_its_offset(con, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_text("c,i,t\n1,printer,2024-01-01T10:00:00+05:00\n1,ink,2024-01-01 08:00:00\n")
    found = duckmine.sequence_rules(path, "c", "i", "t", engine="sql", con=con)
    assert found.select("rule, median_gap").fetchall() == [("printer => ink", 3 / 24)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_gap": 30}, "give an interval"),
        ({"max_gap": "soon"}, "such as '30 days'"),
        ({"min_gap": "2 days", "max_gap": "1 day"}, "nothing can follow"),
    ],
)
def test_refusals(con, options, message):
    with pytest.raises(duckmine.Error, match=message):
        duckmine.sequence_rules(VISITS, "c", "i", "t", **options, con=con)
