-- The rules in each cell of a grid over log support and confidence.
WITH
__dm_points AS (SELECT ln(r.support) AS x, r.confidence AS y FROM __dm_result r WHERE r.support > 0),
__dm_grid AS (
    SELECT min(p.x) AS x, min(p.y) AS y,
        greatest(max(p.x) - min(p.x), 1e-9) / $columns AS across, greatest(max(p.y) - min(p.y), 1e-9) / 42 AS up
    FROM __dm_points p
)
SELECT
    exp(g.x + g.across * round((p.x - g.x) / g.across)) AS support,
    g.y + g.up * round((p.y - g.y) / g.up) AS confidence,
    count(*) AS rules
FROM __dm_points p, __dm_grid g
GROUP BY 1, 2
ORDER BY 1 ASC, 2 ASC
