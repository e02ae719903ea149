-- The hash puts the rows in an order that depends only on what they hold.
SELECT struct_insert(r.fields, hash := hash(r.fields)) AS __dm_value
FROM (SELECT $fields AS fields FROM $scan __dm_row) r
