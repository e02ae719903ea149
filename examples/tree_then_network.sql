/* A tree picks the columns, and a network learns from those alone. From the repository's root:
      duckmine sql "$(cat examples/tree_then_network.sql)" */
CREATE VIEW learning AS FROM 'examples/customers.csv' WHERE id % 4 > 0;
CREATE VIEW held_out AS FROM 'examples/customers.csv' WHERE id % 4 = 0;

CREATE TABLE screen AS FROM duckmine.tree('learning', target := 'churned');

-- A table function takes no subquery as an argument, but it does take a variable.
SET VARIABLE picked = (SELECT list(feature ORDER BY feature) FROM duckmine.importance('screen') WHERE importance > 0.02);

CREATE TABLE network AS FROM duckmine.mlp('learning', target := 'churned', features := getvariable('picked'));

SELECT metric, value, baseline FROM duckmine.evaluate('network', 'held_out') WHERE metric = 'roc_auc';
