(
    -- Types guessed from a sample would round a 2.5 that lies far down a column of whole numbers.
    WITH __dm_csv AS NOT MATERIALIZED (FROM read_csv($file, sample_size = -1, dateformat = '%Y-%m-%d')),
    __dm_codes AS (
        SELECT map(list(name), list(code)) AS __dm_code
        FROM (
            SELECT min(CASE WHEN regexp_matches(COLUMNS(*), '^ *-?(\d+[eE]\d+ *$$|0[xXbB])') THEN COLUMNS(*) END)
            FROM read_csv($file, all_varchar = true)
        ) UNPIVOT (code FOR name IN (COLUMNS(*)))
    )
    SELECT CASE
        WHEN typeof(COLUMNS(__dm_csv.*)) = 'VARCHAR' THEN cast_to_type($text, COLUMNS(__dm_csv.*))
        -- The format lets 01-02-24 pass, as a day in the year 1.
        WHEN typeof(COLUMNS(__dm_csv.*)) = 'DATE'
            AND TRY_CAST(COLUMNS(__dm_csv.*) AS DATE) BETWEEN DATE '0001-01-02' AND DATE '0099-12-31'
            THEN error($doubt)
        -- DuckDB takes the codes 12E3, 0x1F and 0b11 for numbers.
        WHEN __dm_code[alias(COLUMNS(__dm_csv.*))] IS NOT NULL
            THEN error(printf($misread, $path, alias(COLUMNS(__dm_csv.*)), __dm_code[alias(COLUMNS(__dm_csv.*))]))
        ELSE COLUMNS(__dm_csv.*)
    END
    FROM __dm_csv, __dm_codes
    -- In a timestamp DuckDB guesses whether the day comes first. A fixed format would give other ISO times a zone.
    WHERE (
        SELECT CASE WHEN count(*) > 0 THEN error($doubt) ELSE true END
        FROM read_csv($file, all_varchar = true)
        WHERE typeof((SELECT __dm_cells FROM __dm_csv __dm_cells)) LIKE '% TIMESTAMP%'
            AND regexp_matches(concat_ws(chr(10), *COLUMNS(*)), '(?m)^ *\d\d?[-/. ]\d\d?[-/. ]\d+[ T]\d\d?:')
    )
)
