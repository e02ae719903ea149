SELECT
    $items[f.codes[1]] AS item_a,
    $items[f.codes[2]] AS item_b,
    f.count,
    f.count / t.baskets AS support,
    f.count * t.baskets / (c.counts[f.codes[1]] * c.counts[f.codes[2]]) AS lift
FROM __dm_frequent f, __dm_totals t, __dm_item_counts c
WHERE len(f.codes) = 2
