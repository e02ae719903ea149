SELECT a.codes, list_append(m.consequent, m.moved), m.count, a.count
    FROM (SELECT r.*, unnest(r.antecedent) AS moved FROM ($rules) r) m
    JOIN __dm_frequent a ON a.codes = list_filter(m.antecedent, lambda __dm_code: __dm_code <> m.moved)
    WHERE coalesce(m.moved > m.consequent[-1], true) AND CAST(m.count AS DOUBLE) / a.count >= $min_confidence$movable
