-- The key of struct_extract is evaluated while the call is bound, so the generator to its right has been
-- told the columns of each source. typeof never runs its subquery.
SELECT __dm_result.*
FROM (SELECT $probes) __dm_probe, query(
    __duckmine_generate('$name', $arguments, '$database', current_setting('memory_limit'))
) __dm_result
