-- The series with the largest forecasts, as many as fit, and always one.
WITH
__dm_points AS (
    SELECT
        coalesce(CAST($series AS VARCHAR), 'NULL') AS series, CAST($at AS DOUBLE) AS "at",
        CAST(r.time AS VARCHAR) AS "time", CAST($actual AS DOUBLE) AS actual, CAST(r.forecast AS DOUBLE) AS forecast,
        CAST(r.lower AS DOUBLE) AS lower, CAST(r.upper AS DOUBLE) AS upper, r.method, r.notes
    FROM __dm_result r
),
__dm_series AS (
    SELECT p.series, row_number() OVER __dm_larger - 1 AS place, sum(count(*)) OVER __dm_larger AS points,
        count(*) OVER () AS all_series
    FROM __dm_points p
    GROUP BY p.series
    WINDOW __dm_larger AS (ORDER BY sum(abs(p.forecast)) DESC NULLS LAST, p.series ASC)
)
SELECT p.*, s.place, s.all_series
FROM __dm_points p JOIN __dm_series s ON s.series = p.series
WHERE s.place = 0 OR (s.place < $most_series AND s.points <= $most_points)
ORDER BY s.place ASC, p."at" ASC
