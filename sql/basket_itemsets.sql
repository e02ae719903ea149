SELECT
    list_select($items, f.codes) AS items,
    len(f.codes) AS length,
    f.count,
    f.count / (SELECT t.baskets FROM __dm_totals t) AS support
FROM __dm_frequent f
