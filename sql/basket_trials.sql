-- The draw rests on a basket's items alone (and on which copy of them it is), so row order cannot change it.
__dm_trials AS MATERIALIZED (
    SELECT t.hidden, list_filter(t.items, lambda __dm_item: __dm_item <> t.hidden) AS cart
    FROM (
        SELECT k.items, k.items[1 + CAST(md5_number(concat_ws(
            ':', $seed, row_number() OVER (PARTITION BY k.items), k.items)) % len(k.items) AS BIGINT)] AS hidden
        FROM (
            SELECT list_sort(list_distinct(CAST($items AS VARCHAR[])), 'ASC') AS items FROM __dm_baskets b$tables
        ) k
        WHERE len(k.items) >= 2
    ) t
)
