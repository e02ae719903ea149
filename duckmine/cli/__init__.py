"""The `duckmine` command."""
