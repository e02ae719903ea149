SELECT {'series': s.number, 'time': p.time, 'value': p.value} AS __dm_value
FROM __dm_points p JOIN __dm_series s ON s.series IS NOT DISTINCT FROM p.series
