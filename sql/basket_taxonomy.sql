-- Each item with each of its groups, and each group with each coarser one.
__dm_ancestry AS MATERIALIZED (
    SELECT DISTINCT p.item, p.ancestor
    FROM (
        SELECT l.line[l.level] AS item, unnest(l.line[l.level + 1:]) AS ancestor
        FROM (SELECT [$levels] AS line, unnest(range(1, $depth)) AS level FROM $taxonomy s) l
    ) p
    WHERE p.item IS NOT NULL AND p.ancestor IS NOT NULL
),

__dm_in_groups AS MATERIALIZED (
    SELECT l.part, l.basket, a.ancestor AS item, l.amount FROM __dm_lines l JOIN __dm_ancestry a ON a.item = l.item
    LIMIT (
        SELECT CASE WHEN count(l.item) > 0 AND count(a.item) = 0 THEN error($unmatched) END
        FROM (SELECT DISTINCT n.item FROM __dm_lines n) l LEFT JOIN __dm_ancestry a ON a.item = l.item
    )
)
