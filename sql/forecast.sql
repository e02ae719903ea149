WITH
__dm_points AS MATERIALIZED (
    SELECT $series AS series, $time AS time, CAST(__dm_row.$value AS DOUBLE) AS value FROM $scan __dm_row
),
-- The task knows a series by its number, so that its name keeps its type.
__dm_series AS MATERIALIZED (
    SELECT d.series, row_number() OVER (ORDER BY d.series ASC NULLS LAST) - 1 AS number
    FROM (SELECT p.series FROM __dm_points p GROUP BY p.series) d
)
SELECT $series_column $result_time AS "time", f.forecast, f.lower, f.upper, f.method, f.notes$actual
FROM ($run) f JOIN __dm_series s ON s.number = f.series
ORDER BY f.series ASC, f.time ASC
