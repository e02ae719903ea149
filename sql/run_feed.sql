(SELECT count(__duckmine_feed((SELECT r.handle FROM __dm_run r), $part, f.__dm_value)) FROM ($rows) f)
