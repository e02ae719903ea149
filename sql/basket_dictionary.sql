-- Codes follow the order of the items, so sorted codes are sorted items.
__dm_items AS MATERIALIZED (
    SELECT r.item, CAST(row_number() OVER (ORDER BY r.item ASC) AS INTEGER) AS code
    FROM __dm_rows r
    WHERE r.item IS NOT NULL
    GROUP BY r.item
),

__dm_dictionary AS MATERIALIZED (
    SELECT list(i.item ORDER BY i.code ASC) AS items$labels FROM __dm_items i
)
