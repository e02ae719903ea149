"""The macros and query templates, shipped as `duckmine.sql`."""
