SELECT a.codes, list_append(m.consequent, m.moved), m.count, a.count
    FROM (SELECT r.*, unnest(r.antecedent) AS moved FROM ($rules) r) m
    JOIN __dm_frequent a ON a.codes = list_filter(m.antecedent, lambda __dm_code: __dm_code <> m.moved)
    WHERE m.moved > coalesce(m.consequent[-1], 0) AND CAST(m.count AS DOUBLE) / a.count >= $min_confidence
