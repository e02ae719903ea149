__dm_patterns AS MATERIALIZED (
    $patterns
),

__dm_kept AS MATERIALIZED (
    SELECT r.* REPLACE ([r.consequent] AS consequent), t.baskets FROM __dm_patterns r, __dm_totals t WHERE $conditions
)
