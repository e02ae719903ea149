-- Each itemset with each of its subsets that is one item shorter.
__dm_subsets AS MATERIALIZED (
    SELECT f.codes, f.count, list_filter(f.codes, lambda __dm_code: __dm_code <> f.dropped) AS subset
    FROM (SELECT a.codes, a.count, unnest(a.codes) AS dropped FROM __dm_frequent a) f
)
