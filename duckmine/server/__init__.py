"""`duckmine serve`: a database and duckmine's functions behind the PostgreSQL protocol."""
