-- A customer's whole history takes the place of a basket. A row without an item or a time gets the code 0.
    SELECT list({
        'time': coalesce(r.time, 0), 'code': CASE WHEN r.time IS NULL THEN 0 ELSE coalesce(i.code, 0) END
    }) AS codes
    FROM __dm_rows r LEFT JOIN __dm_items i ON i.item = r.item
    GROUP BY r.basket
