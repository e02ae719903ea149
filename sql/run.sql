WITH RECURSIVE
-- Opened at execution, not at bind time, so each execution of a prepared statement has its own run.
__dm_run AS MATERIALIZED (
    SELECT __duckmine_open($owner, '$task', $options, struct_pack(
        threads := current_setting('threads'),
        memory_limit := current_setting('memory_limit'),
        temp_directory := current_setting('temp_directory'),
        max_temp_directory_size := current_setting('max_temp_directory_size'),
        temp_file_encryption := current_setting('temp_file_encryption'),
        shows_progress := current_setting('enable_progress_bar') AND current_setting('enable_progress_bar_print')
    )) AS handle
),
-- One short wait an iteration lets an interrupt through. Reading the counts makes the feeds finish first.
__dm_wait(handle, refusal) AS (
    SELECT r.handle, CAST(NULL AS VARCHAR) FROM __dm_run r WHERE $feeds >= 0
    UNION ALL
    SELECT w.handle, __duckmine_wait(w.handle) FROM __dm_wait w WHERE w.refusal IS NULL
)
SELECT unnest(__duckmine_take_$task(s.handle), max_depth := 2)
FROM (
    SELECT w.handle, unnest(range(__duckmine_slices(w.handle)))
    FROM __dm_wait w
    WHERE CASE WHEN w.refusal <> '' THEN error(w.refusal) ELSE w.refusal = '' END
) s
