SELECT
    CAST(count(*) AS DOUBLE) AS baskets,
    CAST(sum(len(b.codes)) AS DOUBLE) AS purchases,
    CAST(purchases / baskets AS BIGINT) AS average,
    max(len(b.codes)) AS largest
FROM __dm_baskets b
