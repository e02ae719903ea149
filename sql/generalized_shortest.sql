-- A conclusion that follows from fewer items also follows from all but one of them, so one step is enough.
FROM __dm_concluded c ANTI JOIN (
    SELECT s.codes, g.any_of FROM __dm_subsets s JOIN __dm_concluded g ON g.antecedent = s.subset
) w ON w.codes = c.antecedent AND w.any_of = c.any_of
