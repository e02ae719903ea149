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
