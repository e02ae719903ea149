"""Putting the functions on a connection, and calling them from Python."""
