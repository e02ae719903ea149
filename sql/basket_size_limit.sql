WITH __dm_all AS MATERIALIZED ($rows)
    SELECT a.basket, a.item FROM __dm_all a
    WHERE a.basket IN (
        SELECT b.basket FROM __dm_all b GROUP BY b.basket HAVING count(DISTINCT b.item) <= $max_basket_size
    )
