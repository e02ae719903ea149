"""What every query shares: sources, SQL text, UDFs and the running of tasks."""
