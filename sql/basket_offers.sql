WITH __dm_offers AS MATERIALIZED (
$offers
)
FROM __dm_offers
LIMIT (SELECT CASE WHEN NOT EXISTS (FROM __dm_offers) AND EXISTS (FROM $source) THEN error($refusal) END)
