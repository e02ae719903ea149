-- The pairs among the items of the commonest pairs. Of a pair that several groups have, the highest lift.
WITH
__dm_items AS (
    SELECT i.item, row_number() OVER (ORDER BY min(i.pair) ASC, i.item ASC) AS place
    FROM (
        SELECT unnest([r.item_a, r.item_b]) AS item, {'rarity': -r.count, 'a': r.item_a, 'b': r.item_b} AS pair
        FROM __dm_result r
    ) i
    GROUP BY i.item
),
__dm_shown AS (SELECT i.item FROM __dm_items i WHERE i.place <= $most)
SELECT
    r.item_a AS item, r.item_b AS "with", arg_max(r.count, (r.lift, r.count)) AS count,
    max(CAST(r.lift AS DOUBLE)) FILTER (isfinite(CAST(r.lift AS DOUBLE))) AS lift,
    (SELECT count(*) FROM __dm_items) AS items
FROM __dm_result r
WHERE r.item_a IN (FROM __dm_shown) AND r.item_b IN (FROM __dm_shown)
GROUP BY r.item_a, r.item_b
ORDER BY r.item_a ASC, r.item_b ASC
