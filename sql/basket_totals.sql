__dm_totals AS MATERIALIZED (
    SELECT t.baskets, t.purchases, t.min_count,
    CASE WHEN t.largest > greatest(20, 5 * t.average)
        THEN concat('oversized baskets (the largest has ', t.largest, ' items, the average ', t.average,
            '), so set max_basket_size to about ', greatest(20, 5 * t.average), ', or ')
        ELSE concat('a threshold too low (a count of ', t.min_count, ' in ', CAST(t.baskets AS BIGINT), ' basket(s) of up to ',
            t.largest, ' items), so ')
    END AS likely_cause
    FROM (SELECT t.*,
    $least_count AS min_count FROM (
        $sizes
    ) t) t
)
