(
    -- Lists that spill half-built are slow to put together again. Sorted rows finish each list before the next.
    WITH __dm_room AS MATERIALIZED (SELECT count(*) <= $most_rows AS enough FROM __dm_rows)
    SELECT c.* FROM ($rows) c, __dm_room m WHERE m.enough
    UNION ALL
    (SELECT c.* FROM ($rows) c, __dm_room m WHERE NOT m.enough ORDER BY ALL OFFSET 0)
)
