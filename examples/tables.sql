-- The tables that the manual's examples use. From the repository's root:
--     duckmine sql --db shop.duckdb "$(cat examples/tables.sql)"
CREATE TABLE sales AS FROM 'examples/receipts.csv';
CREATE TABLE invoices AS FROM 'examples/invoices.csv';
CREATE TABLE carts AS FROM (VALUES (1, ['gin']), (2, ['flour', 'sugar']), (3, ['soap'])) t(cart_id, items);
CREATE TABLE customers AS FROM 'examples/customers.csv';
CREATE TABLE prospects AS FROM 'examples/prospects.csv';
