-- Each cell of an ordinary table is an item. A column of numbers is cut at its bins, or else at its quartiles.
__dm_cells AS MATERIALIZED (
    SELECT r.* EXCLUDE (cells), unnest(r.cells, max_depth := 2)
    FROM (SELECT row_number() OVER () AS basket, $extras, [$cells] AS cells FROM $source s) r
),

__dm_bins AS MATERIALIZED (
    SELECT b.name, b.edges, ['-inf'] || list_transform(
        b.edges, lambda __dm_edge: regexp_replace(CAST(__dm_edge AS VARCHAR), '\.0$$', '')) || ['inf'] AS ends
    FROM (
        SELECT c.name, list_sort(list_distinct(coalesce($given, CASE
            WHEN count(c.number) = count(c.text) AND count(DISTINCT c.number) > $most_values THEN list_filter(
                quantile_disc(c.number, [0.25, 0.5, 0.75]) || [min(c.number) FILTER (c.number > c.least)],
                lambda __dm_edge, __dm_at: __dm_edge > min(c.least)
                    AND (__dm_at < 4 OR quantile_disc(c.number, 0.25) = min(c.least)))
        END)), 'ASC') AS edges
        FROM (SELECT n.name, n.text, n.number, min(n.number) OVER (PARTITION BY n.name) AS least FROM __dm_cells n) c
        GROUP BY c.name
    ) b
),

__dm_binned AS (
    SELECT c.* EXCLUDE (name, text, number, edges, ends, bin), c.name || '=' || CASE
        WHEN c.edges IS NULL OR c.number IS NULL THEN c.text
        ELSE '[' || c.ends[c.bin] || ',' || c.ends[c.bin + 1] || ')'
    END AS item
    FROM (
        SELECT n.*, b.edges, b.ends, 1 + len(list_filter(b.edges, lambda __dm_edge: __dm_edge <= n.number)) AS bin
        FROM __dm_cells n JOIN __dm_bins b ON b.name = n.name
    ) c
)
