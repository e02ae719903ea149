WITH RECURSIVE
    __dm_events AS MATERIALIZED (
        SELECT DISTINCT e.customer, e.time, e.code
        FROM (
            SELECT h.customer, unnest(h.codes, max_depth := 2)
            FROM (SELECT row_number() OVER () AS customer, b.codes FROM __dm_baskets b) h
        ) e
        WHERE e.code > 0
    ),
    __dm_buyers AS MATERIALIZED (
        SELECT e.code, count(DISTINCT e.customer) AS count FROM __dm_events e GROUP BY e.code
        HAVING count(DISTINCT e.customer) >= (SELECT t.min_count FROM __dm_totals t)
    ),
    -- A visit is one customer at one time.
    __dm_bought AS MATERIALIZED (
        SELECT e.*, dense_rank() OVER (ORDER BY e.customer ASC, e.time ASC) AS visit
        FROM __dm_events e SEMI JOIN __dm_buyers b ON b.code = e.code
    ),
    -- What follows each visit, and how soon. The consequent 0 follows every visit, and so counts antecedents.
    __dm_follows AS (
        SELECT v.customer, v.visit, b.code AS consequent, min(b.time - v.time) AS gap
        FROM (SELECT DISTINCT n.customer, n.visit, n.time FROM __dm_bought n) v
        JOIN __dm_bought b ON b.customer = v.customer AND b.time > v.time
        WHERE b.time - v.time BETWEEN $min_gap AND $max_gap
        GROUP BY v.customer, v.visit, b.code
        UNION ALL
        SELECT DISTINCT b.customer, b.visit, 0, 0 FROM __dm_bought b
    ),
    -- Antecedents grow by one more item of the same visit, for as long as enough customers show the pattern.
    __dm_grown(antecedent, consequent, customer, visit, gap) AS (
        SELECT CAST([] AS INTEGER[]), f.consequent, f.customer, f.visit, f.gap FROM __dm_follows f
        UNION ALL (
            WITH __dm_met AS NOT MATERIALIZED (
                SELECT g.*, b.code
                FROM __dm_grown g JOIN __dm_bought b ON b.visit = g.visit AND b.code > coalesce(g.antecedent[-1], 0)
                WHERE len(g.antecedent) + 1 < $max_length
            ),
            __dm_common AS MATERIALIZED (
                SELECT m.antecedent, m.code, m.consequent FROM __dm_met m GROUP BY ALL
                HAVING count(DISTINCT m.customer) >= (SELECT t.min_count FROM __dm_totals t)
            )
            SELECT list_append(m.antecedent, m.code), m.consequent, m.customer, m.visit, m.gap
            FROM __dm_met m SEMI JOIN __dm_common c USING (antecedent, code, consequent)
            WHERE CASE WHEN (SELECT count(*) FROM __dm_common) > $limit
                THEN error((SELECT $too_many FROM __dm_totals t)) ELSE true END
        )
    ),
    __dm_counted AS MATERIALIZED (
        SELECT c.antecedent, c.consequent, count(*) AS count, median(c.gap) AS gap
        FROM (
            SELECT g.antecedent, g.consequent, g.customer, min(g.gap) AS gap FROM __dm_grown g
            WHERE len(g.antecedent) > 0 GROUP BY ALL
        ) c
        GROUP BY ALL
    )
    SELECT r.antecedent, r.consequent, r.count, a.count AS antecedent_count, c.count AS consequent_count, r.gap
    FROM __dm_counted r JOIN __dm_counted a ON a.antecedent = r.antecedent AND a.consequent = 0
    JOIN __dm_buyers c ON c.code = r.consequent
