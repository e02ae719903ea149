"""Co-occurrence, itemsets, rules and recommendation."""
