-- The bits of a mask pick a proper subset of the antecedent.
__dm_irredundant AS MATERIALIZED (
    SELECT r.* FROM $rows r ANTI JOIN (
        SELECT l.antecedent, l.consequent
        FROM (SELECT a.*, unnest(range(1, (CAST(1 AS BIGINT) << len(a.antecedent)) - 1)) AS mask FROM $rows a) l
        JOIN $rows s ON s.consequent = l.consequent
            AND s.antecedent = list_filter(l.antecedent, lambda __dm_code, __dm_at: (l.mask >> (__dm_at - 1)) & 1 = 1)
        WHERE CAST(s.count AS DOUBLE) / s.antecedent_count >= CAST(l.count AS DOUBLE) / l.antecedent_count
    ) x ON x.antecedent = r.antecedent AND x.consequent = r.consequent
)
