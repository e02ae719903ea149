__dm_with_best_sellers AS MATERIALIZED (
    FROM $rows
    UNION ALL BY NAME
    SELECT
        [p.code][:0] AS antecedent, [p.code] AS consequent, p.count,
        CAST(t.baskets AS BIGINT) AS antecedent_count, p.count AS consequent_count, t.baskets
    FROM (
        SELECT u.code, count(*) AS count
        FROM (SELECT unnest(list_distinct(b.codes)) AS code FROM __dm_baskets b) u GROUP BY u.code
    ) p, $totals t
    WHERE $conditions
)
