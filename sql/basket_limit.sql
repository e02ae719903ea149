-- In a LIMIT, because there no filter of the caller's can get ahead of the check.
$name AS (
    FROM $rows
    LIMIT (SELECT CASE WHEN (SELECT count(*) FROM $rows) > $limit THEN error($too_many) END FROM __dm_totals t)
)
