"""The functions on Spark DataFrames. Only this package imports pyspark, and only once the user has."""
