"""Forecasting: series on a regular calendar, the methods that extend them, and backtests."""
