-- How many baskets hold each item, as a list that codes index.
__dm_item_counts AS MATERIALIZED (
    SELECT list(CAST(f.count AS DOUBLE) ORDER BY i.code ASC) AS counts
    FROM __dm_items i
    LEFT JOIN (SELECT s.codes[1] AS code, s.count FROM __dm_frequent s WHERE len(s.codes) = 1) f ON f.code = i.code
)
