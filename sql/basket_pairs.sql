__dm_pairs AS MATERIALIZED (
    SELECT f.codes[1] AS first, f.codes[2] AS second, f.count FROM __dm_frequent f
),

__dm_alone AS MATERIALIZED (
    SELECT p.first AS code, p.count FROM __dm_pairs p WHERE p.second IS NULL
)
