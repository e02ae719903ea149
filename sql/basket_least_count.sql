-- The least count whose support, as a double, reaches the threshold. The product can round either way:
    -- 0.28 * 25 is a little over 7.
    CAST(greatest($min_count, ceil($share * t.baskets) + CASE
        WHEN (ceil($share * t.baskets) - 1) / t.baskets >= $share THEN -1
        WHEN ceil($share * t.baskets) / t.baskets >= $share THEN 0
        WHEN t.baskets > 0 THEN 1
    END) AS BIGINT)
