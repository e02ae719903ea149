-- Items move one at a time, in order, from the antecedent to the consequent. Each move can only lower the
-- confidence, so a rule that falls short is not grown.
__dm_split(antecedent, consequent, count, antecedent_count) AS (
    $first_moves$further_moves
),

__dm_kept AS MATERIALIZED (
    SELECT r.*, c.count AS consequent_count, t.baskets
    FROM __dm_split r JOIN __dm_frequent c ON c.codes = r.consequent AND len(c.codes) <= $max_consequent, $totals t
    WHERE $conditions
    LIMIT $limit + 1
)
