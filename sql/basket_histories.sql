-- A customer's whole history takes the place of a basket.
    SELECT list({'time': c.time, 'code': c.code}) AS codes FROM $events c GROUP BY c.basket
