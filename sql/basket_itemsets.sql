SELECT $group$items AS items, len(r.codes) AS length, r.count, r.count / $baskets AS support$more
FROM $itemsets r$tables
