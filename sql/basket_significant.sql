-- Bonferroni's correction over every rule that the items could form, since the thresholds choose among those by
-- looking at the same data. Rules of two items share half of the risk, those of three a quarter, and so on.
__dm_tests AS MATERIALIZED (
    SELECT l.length, ln(n.parts) + (l.length - 1) * ln(2) + lgamma(n.items + 1) - lgamma(n.items - l.length + 1) + ln(
        list_sum(list_transform(
            range(1, least(l.length - 1, $max_consequent) + 1),
            lambda __dm_size: exp(-lgamma(__dm_size + 1) - lgamma(l.length - __dm_size + 1))))
    ) AS log_tests
    FROM (SELECT DISTINCT len(r.antecedent) + len(r.consequent) AS length FROM $rows r) l, (
        SELECT count(DISTINCT $item) AS items, greatest(1, count(DISTINCT $part)) AS parts
        FROM (SELECT unnest(b.codes) AS code FROM __dm_baskets b) p
    ) n
),

__dm_significant AS MATERIALIZED (
    FROM (
        SELECT r.*, $p_value AS p_value, p_value * exp(least(700, t.log_tests)) AS adjusted_p_value
        FROM $rows r JOIN __dm_tests t ON t.length = len(r.antecedent) + len(r.consequent)
        WHERE $lift > 1
    ) s
    WHERE s.adjusted_p_value <= $significance
)
