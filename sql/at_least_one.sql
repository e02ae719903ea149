CASE WHEN TRY_CAST($value AS DOUBLE) >= 1 AND TRY_CAST($value AS DOUBLE) % 1 = 0
    THEN CAST(least(CAST($value AS DOUBLE), 1000000000) AS INTEGER)
    ELSE error(concat('$name is ', coalesce(CAST($value AS VARCHAR), 'NULL'), ', but it must be a whole number of at least 1.'))
END
