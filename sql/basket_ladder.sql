-- top_k needs no threshold: the search is tried at ever lower counts until it yields enough. Each step halves
-- the odds of a basket holding the itemset, so steps are short where data is dense and results multiply fast.
__dm_ladder(count) AS (
    SELECT greatest($lowest, max(i.count))
    FROM (
        SELECT count(*) AS count
        FROM (SELECT unnest(list_distinct(b.codes)) AS code FROM __dm_baskets b) p GROUP BY p.code
    ) i
    UNION ALL
    SELECT greatest($lowest, least(l.count - 1, CAST(l.count / greatest(1, 2 - l.count / n.baskets) AS BIGINT)))
    FROM __dm_ladder l, (SELECT CAST(count(*) AS DOUBLE) AS baskets FROM __dm_baskets) n
    WHERE l.count > $lowest AND (
$attempt
    )
)
