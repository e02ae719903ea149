"""Classifiers made of rules: CBA, CMAR, rules with negation, and boosted rules."""
