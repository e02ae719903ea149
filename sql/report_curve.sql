-- Points of the ROC and gains curves, and the exact area under the first. Rows of one score are taken together.
WITH
__dm_levels AS MATERIALIZED (
    SELECT s.score, count(*) FILTER (s.is_hit) AS hits, count(*) FILTER (NOT s.is_hit) AS misses
    FROM (
        SELECT $score AS score, list_contains($spellings, CAST($actual AS VARCHAR)) AS is_hit
        FROM $rows
        WHERE $actual IS NOT NULL
    ) s
    GROUP BY s.score
),
__dm_totals AS (SELECT CAST(sum(l.hits) AS DOUBLE) AS hits, CAST(sum(l.misses) AS DOUBLE) AS misses FROM __dm_levels l),
__dm_points AS (
    SELECT l.score, l.hits, l.misses,
        CAST(sum(l.hits) OVER __dm_above AS BIGINT) AS caught, CAST(sum(l.misses) OVER __dm_above AS BIGINT) AS alarms
    FROM __dm_levels l
    WINDOW __dm_above AS (ORDER BY l.score DESC ROWS UNBOUNDED PRECEDING)
),
-- Both ends of each short stretch are kept, so a long step stays where it is.
__dm_stretches AS MATERIALIZED (
    SELECT
        [min({'caught': p.caught, 'alarms': p.alarms, 'score': p.score}),
         max({'caught': p.caught, 'alarms': p.alarms, 'score': p.score})] AS ends,
        sum(p.misses * (2 * p.caught - p.hits)) AS twice_area
    FROM __dm_points p, __dm_totals t
    GROUP BY floor($steps * (p.caught / t.hits + p.alarms / t.misses))
)
SELECT
    e.point.score AS cutoff,
    (e.point.caught + e.point.alarms) / (t.hits + t.misses) AS rows_taken,
    e.point.alarms / t.misses AS false_alarms,
    e.point.caught / t.hits AS caught,
    e.point.caught / t.hits * (t.hits + t.misses) / (e.point.caught + e.point.alarms) AS lift,
    (SELECT sum(s.twice_area) FROM __dm_stretches s) / (2 * t.hits * t.misses) AS area
FROM (SELECT DISTINCT unnest(s.ends) AS point FROM __dm_stretches s) e, __dm_totals t
ORDER BY e.point.score DESC
