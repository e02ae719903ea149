"""What kernels need and DuckDB does not give: compilation, threads and flat arrays."""
