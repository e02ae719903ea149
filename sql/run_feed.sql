(SELECT count(__duckmine_feed(r.handle, struct_pack($part := f.__dm_value))) FROM ($rows) f, __dm_run r)
