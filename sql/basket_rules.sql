-- Items move one at a time, in order, from the antecedent to the consequent. Each move can only lower the
-- confidence, so a rule that falls short is not grown.
__dm_split(antecedent, consequent, count, antecedent_count) AS (
    $first_moves$further_moves
),

__dm_kept AS MATERIALIZED (
    SELECT r.*, c.count AS consequent_count, t.baskets
    FROM __dm_split r JOIN __dm_frequent c ON c.codes = r.consequent AND len(c.codes) <= $max_consequent, __dm_totals t
    WHERE $lift >= $min_lift
    LIMIT $limit + 1
),

-- In a LIMIT, because there no filter of the caller's can get ahead of the check.
__dm_rules AS (
    FROM __dm_kept
    LIMIT (SELECT CASE WHEN (SELECT count(*) FROM __dm_kept) > $limit THEN error($too_many) END FROM __dm_totals t)
)
