-- PostgreSQL's binary numeric, in 16-bit words: the count of base-10,000 digits, the first one's weight, the sign,
-- the scale, and then the digits without zeros at either end. Each one-element list gives a value a name.
[
    [
        [
            from_hex(array_to_string(
                [printf('%04x', word & 65535) FOR word IN
                    [len(digits), CASE len(digits) WHEN 0 THEN 0 ELSE length(padded) // 4 - 11 END,
                     CASE WHEN $value < 0 THEN 16384 ELSE 0 END, length(split_part(unsigned, '.', 2))]
                    || CAST(digits AS BIGINT[])],
                ''))
            FOR digits IN [regexp_extract_all(regexp_extract(padded, '^((?:....)*?)(?:0000)*$$', 1), '....')]
        ][1]
        FOR padded IN [regexp_replace(
            lpad(split_part(unsigned, '.', 1), 40, '0') || rpad(split_part(unsigned, '.', 2), 40, '0'), '^(0000)+', '')]
    ][1]
    FOR unsigned IN [ltrim(CAST($value AS VARCHAR), '-')] IF unsigned IS NOT NULL
][1]
