-- A part is the baskets of one value of group_by, or else all of them. min_counts has a threshold for each
-- length. A search must go as low as the lowest threshold still ahead of it, which is that length's floor.
__dm_parts AS MATERIALIZED (
    SELECT p.*, list_transform(p.min_counts, lambda __dm_n, __dm_at: list_min(p.min_counts[__dm_at:])) AS floors
    FROM (
        SELECT t.part, t.baskets, [$min_counts] AS min_counts
        FROM (SELECT $part AS part, CAST(count(*) AS DOUBLE) AS baskets FROM __dm_baskets b GROUP BY ALL) t
    ) p
)
