-- One row per basket and item. Kept, because a source may give other rows when it is read again.
__dm_rows AS MATERIALIZED (
    $rows
),

__dm_sizes AS MATERIALIZED (
    SELECT b.size, count(*) AS baskets
    FROM (SELECT count(r.item) AS size FROM __dm_rows r GROUP BY r.basket) b
    GROUP BY b.size
),

-- min_count is the least count whose support, as a double, reaches the threshold. The product can round
-- either way: 0.28 * 25 is a little over 7.
__dm_totals AS MATERIALIZED (
    SELECT t.baskets, t.purchases, CAST(greatest($min_count, CASE
        WHEN (t.near - 1) / t.baskets >= $min_support THEN t.near - 1
        WHEN t.near / t.baskets >= $min_support THEN t.near
        WHEN t.baskets > 0 THEN t.near + 1
    END) AS BIGINT) AS min_count
    FROM (
        SELECT
            CAST(sum(s.baskets) AS DOUBLE) AS baskets,
            CAST(sum(s.baskets * s.size) AS DOUBLE) AS purchases,
            ceil($min_support * sum(s.baskets)) AS near
        FROM __dm_sizes s
    ) t
),

-- Codes follow the order of the items, so sorted codes are sorted items. An item repeated in a basket
-- can slip in here; the engines count it once.
__dm_items AS MATERIALIZED (
    SELECT r.item, CAST(row_number() OVER (ORDER BY r.item ASC) AS INTEGER) AS code
    FROM __dm_rows r
    WHERE r.item IS NOT NULL
    GROUP BY r.item
    HAVING count(*) >= (SELECT t.min_count FROM __dm_totals t)
),

__dm_coded AS NOT MATERIALIZED (
    SELECT r.basket, i.code FROM __dm_rows r JOIN __dm_items i ON i.item = r.item
),

-- What to say if there are too many results. Outsized baskets are to blame only if there are enough of them
-- to make an itemset frequent.
__dm_advice AS MATERIALIZED (
    SELECT CASE WHEN sum(s.baskets) >= min(t.min_count)
        THEN format(
            'the likely cause is {:,} oversized basket(s) of up to {:,} items, so set max_basket_size to {}, or {}',
            CAST(sum(s.baskets) AS BIGINT), max(s.size), min(t.cutoff), $remedy)
        ELSE format(
            'the likely cause is a threshold too low (a count of {:,} in {:,} baskets), so {}',
            min(t.min_count), CAST(min(t.baskets) AS BIGINT), $remedy)
    END AS advice
    FROM (SELECT *, CAST(greatest(20, round(5 * purchases / baskets, -1)) AS BIGINT) AS cutoff FROM __dm_totals) t
    LEFT JOIN __dm_sizes s ON s.size > t.cutoff
)
