-- Decimals add up to the same sum in any order.
__dm_paid AS MATERIALIZED (
    SELECT c.basket, c.code, coalesce($combine(c.amount), 0) AS amount FROM __dm_coded c GROUP BY c.basket, c.code
),

__dm_priced_sets AS MATERIALIZED (
    SELECT s.codes, row_number() OVER () AS id FROM (SELECT DISTINCT $codes AS codes FROM $rows r) s
),

__dm_priced AS (
    SELECT r.*, a.amount
    FROM $rows r JOIN __dm_priced_sets s ON s.codes = $codes JOIN (
        SELECT h.id, CAST(sum(h.amount) AS DOUBLE) AS amount
        FROM (
            SELECT m.id, $combine(p.amount) AS amount
            FROM (SELECT s.id, len(s.codes) AS length, unnest(s.codes) AS code FROM __dm_priced_sets s) m
            JOIN __dm_paid p ON p.code = m.code
            GROUP BY m.id, m.length, p.basket HAVING count(*) = m.length
        ) h
        GROUP BY h.id
    ) a ON a.id = s.id
)
