"""Metrics, cross-validation and tuning."""
