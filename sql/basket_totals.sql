-- A list of codes for each basket, NULLs and repeats included.
__dm_baskets AS MATERIALIZED (
    $baskets
),

-- min_count is the least count whose support, as a double, reaches the threshold. The product can round
-- either way: 0.28 * 25 is a little over 7.
__dm_totals AS MATERIALIZED (
    SELECT t.baskets, t.purchases, CAST(greatest($min_count, CASE
        WHEN (t.near - 1) / t.baskets >= $min_support THEN t.near - 1
        WHEN t.near / t.baskets >= $min_support THEN t.near
        WHEN t.baskets > 0 THEN t.near + 1
    END) AS BIGINT) AS min_count,
    CASE WHEN t.largest > greatest(20, 5 * t.average)
        THEN concat('oversized baskets (the largest has ', t.largest, ' items, the average ', t.average,
            '), so set max_basket_size to about ', greatest(20, 5 * t.average), ', or ')
        ELSE concat('a threshold too low (a count of ', min_count, ' in ', CAST(t.baskets AS BIGINT), ' basket(s)), so ')
    END AS likely_cause
    FROM (
        SELECT
            CAST(count(*) AS DOUBLE) AS baskets,
            CAST(sum(len(b.codes)) AS DOUBLE) AS purchases,
            CAST(purchases / baskets AS BIGINT) AS average,
            max(len(b.codes)) AS largest,
            ceil($min_support * count(*)) AS near
        FROM __dm_baskets b
    ) t
)
