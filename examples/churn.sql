/* Trains, explains, evaluates and applies a churn model in SQL alone. From the repository's root:
      duckmine sql --db churn.duckdb "$(cat examples/churn.sql)" */
CREATE TABLE history AS FROM 'examples/customers.csv';
CREATE VIEW learning AS FROM history WHERE id % 4 > 0;
CREATE VIEW held_out AS FROM history WHERE id % 4 = 0;

-- Missing a leaver costs three times as much as a needless call.
CREATE TABLE churn AS
FROM duckmine.tree('learning', target := 'churned', ignore := ['joined'], costs := {'true': 3});

CREATE TABLE churn_rules AS SELECT description, count, confidence FROM duckmine.describe('churn');
CREATE TABLE churn_quality AS FROM duckmine.evaluate('churn', 'held_out');

SELECT id, duckmine.probability('churn', p, label := true) AS risk, duckmine.explain('churn', p) AS why
FROM 'examples/prospects.csv' p
WHERE duckmine.predict('churn', p)
ORDER BY risk DESC, id;
