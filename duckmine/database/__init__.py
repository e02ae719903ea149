"""The only code that talks to DuckDB: registration, UDFs, sources and SQL text."""
