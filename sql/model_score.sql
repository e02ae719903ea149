SELECT
    __dm_scored.* EXCLUDE (__dm_score),
    $prediction AS prediction,
    __dm_scored.__dm_score.confidence AS confidence,
    __dm_scored.__dm_score.probability AS probability
FROM (SELECT __dm_row.*, __duckmine_score($handle, $inputs, CAST($label AS VARCHAR)) AS __dm_score FROM $scan __dm_row) __dm_scored
