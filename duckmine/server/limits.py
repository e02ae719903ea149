"""How much of the server one client may take. docs/server.md states these."""

LOGIN_SECONDS = 10
LOGINS_AT_ONCE = 128
LOGIN_MESSAGE_BYTES = 10_000
MESSAGE_BYTES = 16 << 20
STALLED_SECONDS = 300
OPEN_OBJECTS = 1000
"""Prepared statements, portals and savepoints, each."""
UNCLEAR_FRACTIONS = 100
"""In one statement. Each costs a binding of its own."""
SET_ASIDE_BYTES = 64 << 20
