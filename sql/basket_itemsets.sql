SELECT $items AS items, len(f.codes) AS length, f.count, f.count / t.baskets AS support
FROM __dm_frequent f, __dm_totals t$tables
