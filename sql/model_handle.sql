(
    SELECT CASE
        WHEN __dm_load.rows <> 1 THEN error(concat(
            'model has ', CASE __dm_load.rows WHEN 0 THEN 'no row' ELSE 'several rows' END,
            ', but a model is one row; name a table, or pass a query, that has just one.'))
        WHEN __dm_load.outcome.refusal IS NOT NULL THEN error(__dm_load.outcome.refusal)
        ELSE coalesce(
            error(__duckmine_unfit(__dm_load.outcome.handle, '$purpose', $row_type, $label, current_setting('threads'))),
            __dm_load.outcome.handle)
    END
    -- Nothing stands between the scan and the call: a join or a limit there would copy the payload.
    FROM $before(
        SELECT count(*) AS rows, any_value(__duckmine_load_model(
            $owner,
            {'format_version': __dm_model.format_version, 'digest': __dm_model.digest,
             'labels': CAST(__dm_model.labels AS VARCHAR[]), 'inputs': typeof(__dm_model.inputs)},
            -- A small payload is checked on every call. A large one is handed over only if it is not loaded yet.
            CASE WHEN octet_length(__dm_model.payload) < 250000 THEN __dm_model.payload
                WHEN NOT __duckmine_keep_model($owner, __dm_model.digest) THEN __dm_model.payload END
        )) AS outcome
        FROM $model __dm_model
    ) __dm_load
)
