__dm_labels AS MATERIALIZED (
    SELECT l.item, l.label FROM __dm_lines l WHERE trim(l.label) <> '' GROUP BY l.item, l.label
    QUALIFY row_number() OVER (PARTITION BY l.item ORDER BY count(*) DESC, l.label ASC) = 1
)
