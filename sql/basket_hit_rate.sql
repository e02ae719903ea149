WITH $trials,

-- The rule table's own best sellers, which date from training; failing those, the best sellers of the carts.
__dm_best_sellers AS MATERIALIZED (
    SELECT CAST([] AS VARCHAR[]) AS antecedent, [s.item] AS consequent, s.confidence, 1 AS lift, '' AS rule
    FROM (
        SELECT CAST(unnest(r.consequent) AS VARCHAR) AS item, r.confidence FROM $rules r WHERE len(r.antecedent) = 0
        UNION ALL
        SELECT c.item, count(*) FROM (SELECT unnest(t.cart) AS item FROM __dm_trials t) c
        WHERE NOT EXISTS (FROM $rules r WHERE len(r.antecedent) = 0)
        GROUP BY c.item
    ) s
),

__dm_offered AS (
    SELECT 'rules' AS method, t.hidden, CAST(list_transform(
        $by_rules, lambda __dm_offer: __dm_offer.item) AS VARCHAR[]) AS items
    FROM __dm_trials t
    UNION ALL
    SELECT 'best sellers', t.hidden, list_transform(
        $by_sales, lambda __dm_offer: __dm_offer.item)
    FROM __dm_trials t
)

SELECT
    m.method,
    count(*) FILTER (list_contains(o.items, o.hidden)) / CAST(count(*) AS DOUBLE) AS hit_rate,
    count(*) FILTER (len(o.items) > 0) / CAST(count(*) AS DOUBLE) AS coverage,
    count(*) AS baskets
FROM (VALUES ('rules'), ('best sellers')) m(method) LEFT JOIN __dm_offered o ON o.method = m.method
GROUP BY m.method
HAVING CASE WHEN count(o.hidden) = 0
    THEN error('source has no basket of two or more items, so none can be hidden; pass fuller baskets.') ELSE true END
ORDER BY m.method DESC
