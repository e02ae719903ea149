(SELECT CASE WHEN EXISTS (FROM __dm_baskets) AND count(*) = 0 THEN error($unknown) ELSE coalesce(list(i.code), []) END
        FROM $items i WHERE $matches)
