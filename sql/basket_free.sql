-- A subset that the search skipped is not free, and then neither is its superset.
CASE WHEN len(r.codes) = 1 THEN r.count < t.baskets ELSE r.codes IN (
        SELECT s.codes FROM __dm_subsets s JOIN __dm_frequent f ON f.codes = s.subset AND f.count > s.count
        GROUP BY s.codes HAVING count(*) = len(s.codes)
    ) END
