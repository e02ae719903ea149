-- Segments of customers by recency, frequency and spend, from the invoice lines of the UCI "Online Retail" data set:
--     duckmine sql "CREATE VIEW lines AS FROM 'online_retail.parquet'; $(cat examples/rfm.sql)"
CREATE TABLE rfm AS
SELECT
    CustomerID AS customer_id,
    date_diff('day', max(InvoiceDate), (SELECT max(InvoiceDate) FROM lines)) AS recency,
    count(DISTINCT InvoiceNo) AS frequency,
    sum(Quantity * UnitPrice::DECIMAL(12, 3)) AS spend
FROM lines
WHERE CustomerID IS NOT NULL AND Quantity > 0 AND UnitPrice > 0
GROUP BY CustomerID;

CREATE TABLE rfm_segments AS FROM duckmine.kmeans('rfm');

SELECT
    prediction AS segment, count(*) AS customers,
    median(recency) AS recency, median(frequency) AS frequency, round(median(spend)) AS spend
FROM duckmine.score('rfm_segments', 'rfm')
GROUP BY segment
ORDER BY segment;
