(SELECT CASE WHEN $required AND count(*) = 0 THEN error($unknown) ELSE coalesce(list(i.code), []) END
        FROM $items i WHERE $matches)
