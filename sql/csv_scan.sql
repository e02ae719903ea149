(
    -- Types guessed from a sample would round a 2.5 that lies far down a column of whole numbers.
    WITH __dm_csv AS NOT MATERIALIZED (FROM read_csv($file, sample_size = -1, dateformat = '%Y-%m-%d'))
    SELECT CASE
        WHEN typeof(COLUMNS(*)) = 'VARCHAR' THEN cast_to_type($text, COLUMNS(*))
        -- The format lets 01-02-24 pass, as a day in the year 1.
        WHEN typeof(COLUMNS(*)) = 'DATE' AND TRY_CAST(COLUMNS(*) AS DATE) BETWEEN DATE '0001-01-02' AND DATE '0099-12-31'
            THEN error($doubt)
        ELSE COLUMNS(*)
    END
    FROM __dm_csv
    -- In a timestamp DuckDB guesses whether the day comes first. A fixed format would give other ISO times a zone.
    WHERE (
        SELECT CASE WHEN count(*) > 0 THEN error($doubt) ELSE true END
        FROM read_csv($file, all_varchar = true)
        WHERE typeof((SELECT __dm_cells FROM __dm_csv __dm_cells)) LIKE '% TIMESTAMP%'
            AND regexp_matches(concat_ws(chr(10), *COLUMNS(*)), '(?m)^ *\d\d?[-/. ]\d\d?[-/. ]\d+[ T]\d\d?:')
    )
)
