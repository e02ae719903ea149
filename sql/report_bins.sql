SELECT b.x * $step AS x, (b.x + 1) * $step AS x2, b.y * $step AS y, (b.y + 1) * $step AS y2, count(*) AS rows
FROM (SELECT floor(($x) / $step) AS x, floor(($y) / $step) AS y FROM __dm_result r) b
WHERE b.x BETWEEN $first AND $last AND b.y BETWEEN $first AND $last
GROUP BY b.x, b.y
ORDER BY b.x ASC, b.y ASC
