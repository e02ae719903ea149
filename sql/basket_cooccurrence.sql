SELECT $item_a AS item_a, $item_b AS item_b, f.count, f.count / t.baskets AS support, $lift AS lift
FROM __dm_pairs f
JOIN __dm_alone a ON a.code = f.first
JOIN __dm_alone b ON b.code = f.second,
__dm_totals t$tables
