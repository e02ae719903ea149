(
    SELECT CASE
        WHEN count(*) <> 1 THEN error(concat(
            'model has ', CASE count(*) WHEN 0 THEN 'no row' ELSE 'several rows' END,
            ', but a model is one row; name a table, or pass a query, that has just one.'))
        WHEN min(__dm_load.outcome.refusal) IS NOT NULL THEN error(min(__dm_load.outcome.refusal))
        ELSE min(__dm_load.outcome.handle)
    END
    FROM (
        SELECT __duckmine_load_model(
            $owner,
            {'format_version': __dm_model.format_version, 'digest': __dm_model.digest,
             'labels': CAST(__dm_model.labels AS VARCHAR[]), 'inputs': typeof(__dm_model.inputs)},
            -- A small payload is checked on every call. A large one is handed over only if it is not loaded yet.
            CASE WHEN octet_length(__dm_model.payload) < 250000 THEN __dm_model.payload
                WHEN NOT __duckmine_keep_model($owner, __dm_model.digest) THEN __dm_model.payload END,
            {'purpose': '$purpose', 'row_type': $row_type, 'label': $label}
        ) AS outcome
        FROM $model __dm_model
        LIMIT 2
    ) __dm_load
)
