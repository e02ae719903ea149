__dm_events AS MATERIALIZED (
    SELECT DISTINCT r.basket AS customer, r.time, i.code
    FROM __dm_rows r JOIN __dm_items i ON i.item = r.item
    WHERE r.time IS NOT NULL
),

__dm_buyers AS MATERIALIZED (
    SELECT e.code, count(DISTINCT e.customer) AS count FROM __dm_events e GROUP BY e.code
    HAVING count(DISTINCT e.customer) >= (SELECT t.min_count FROM __dm_totals t)
),

-- A visit is one customer at one time.
__dm_bought AS MATERIALIZED (
    SELECT
        CAST(dense_rank() OVER (ORDER BY e.customer ASC) AS INTEGER) AS customer,
        CAST(dense_rank() OVER (ORDER BY e.customer ASC, e.time ASC) AS INTEGER) AS visit,
        e.time, e.code
    FROM __dm_events e SEMI JOIN __dm_buyers b ON b.code = e.code
),

__dm_patterns AS MATERIALIZED (
    $patterns
),

__dm_kept AS MATERIALIZED (
    SELECT r.*, c.count AS consequent_count, t.baskets
    FROM (SELECT p.* REPLACE ([p.consequent] AS consequent) FROM __dm_patterns p) r
    JOIN __dm_buyers c ON c.code = r.consequent[1], __dm_totals t
    WHERE $conditions
)
