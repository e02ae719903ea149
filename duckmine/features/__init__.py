"""Typed columns to arrays, written once for all models."""
