-- The key of struct_extract is evaluated while the call is bound, so the generator to its right has been
-- told the columns of each source. The probes read no row.
SELECT __dm_result.*
FROM (SELECT $probes FROM $sources) __dm_probe
RIGHT JOIN query(__duckmine_generate('$name', $arguments, '$database')) __dm_result ON true
