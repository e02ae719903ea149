SELECT __dm_cells.actual, $predicted AS predicted, __dm_cells.count
FROM (
    SELECT r.actual, r.place, count(*) AS count
    FROM (
        SELECT $actual AS actual, __duckmine_predict($handle, $inputs) AS place
        FROM $scan __dm_row
        WHERE $actual IS NOT NULL
    ) r
    GROUP BY r.actual, r.place
) __dm_cells
ORDER BY __dm_cells.actual ASC, __dm_cells.place ASC
