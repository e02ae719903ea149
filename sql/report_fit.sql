-- The ranges leave out the most extreme rows, which would squeeze the rest into a corner.
SELECT
    count(*) AS rows,
    avg(abs(r.estimate - r.actual)) AS mae,
    avg((r.estimate - r.actual) ** 2) AS mse,
    var_pop(r.actual) AS variance,
    quantile_disc(least(r.estimate, r.actual), 0.002) AS low,
    quantile_disc(greatest(r.estimate, r.actual), 0.998) AS high,
    quantile_disc(r.estimate - r.actual, [0.002, 0.998]) AS errors
FROM __dm_result r
