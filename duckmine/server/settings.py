"""A client's own settings: what SET changes and SHOW tells."""

import re
from collections.abc import Callable

from duckmine.errors import remedy
from duckmine.server.failures import Failure

VERSION = "15.0"

# Results are written in one way, so these take only values that mean that way.
_FIXED = {
    "server_version": (VERSION, ""),
    "server_version_num": ("150000", ""),
    "server_encoding": ("UTF8", ""),
    "client_encoding": ("UTF8", "utf-?8|unicode|sql_ascii|auto"),
    "datestyle": ("ISO, MDY", r"iso(,? *(mdy|dmy|ymd))?"),
    "intervalstyle": ("postgres", "postgres"),
    "bytea_output": ("hex", "hex"),
    "integer_datetimes": ("on", ""),
    "standard_conforming_strings": ("on", "on|true"),
    "is_superuser": ("off", ""),
    "max_identifier_length": ("63", ""),
    "max_index_keys": ("32", ""),
    "default_table_access_method": ("heap", ""),
    "lc_collate": ("C", ""),
}
_FREE = {
    "application_name": "",
    "search_path": "main",
    "statement_timeout": "0",
    "default_transaction_isolation": "read committed",
    "default_transaction_read_only": "off",
    # Drivers set these as a matter of course. They have no effect here.
    "extra_float_digits": "1",
    "client_min_messages": "notice",
    "escape_string_warning": "on",
    "lock_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "jit": "off",
}
REPORTED = (
    *("server_version", "server_encoding", "client_encoding", "DateStyle", "IntervalStyle", "TimeZone"),
    *("integer_datetimes", "standard_conforming_strings", "is_superuser", "application_name", "session_authorization"),
)
ISOLATIONS = ("read uncommitted", "read committed", "repeatable read", "serializable")
_SWITCH = dict.fromkeys(("on", "true", "t", "yes", "y", "1"), "on")
_SWITCH |= dict.fromkeys(("off", "false", "f", "no", "n", "0"), "off")
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400}


class Settings:
    def __init__(self, user: str, time_zone: str, apply: Callable[[str, str], None]) -> None:
        """`apply` tells DuckDB of a setting."""
        self.defaults = {name: value for name, (value, _) in _FIXED.items()} | _FREE
        self.defaults |= {"timezone": time_zone, "session_authorization": user}
        self.values = dict(self.defaults)
        self._apply = apply
        self._on_commit: dict[str, str] = {}
        self._on_rollback: dict[str, str] = {}

    def set(self, name: str, value: str | None) -> None:
        """None restores the default."""
        if name not in self.values:
            raise Failure("42704", f"A client has no setting {name!r}; {remedy(name, [*_FREE, 'TimeZone'])}")
        if value is None:
            value = self.defaults[name]
        if value == self.values[name]:
            return
        if name in _FIXED or name == "session_authorization":
            if not (name in _FIXED and value and re.fullmatch(_FIXED[name][1], value, re.I)):
                raise Failure("55P02", f"{name} is {self.values[name]!r} on this server, and cannot be changed.")
            return
        if name == "statement_timeout":
            _seconds(value)
        if name == "default_transaction_isolation" and (value := value.lower()) not in ISOLATIONS:
            raise Failure("22023", f"{name} is {value!r}; {remedy(value, ISOLATIONS)}")
        if name == "default_transaction_read_only":
            if value.lower() not in _SWITCH:
                raise Failure("22023", f"{name} is {value!r}; give on or off.")
            value = _SWITCH[value.lower()]
        self._apply(name, value)
        self.values[name] = value

    def change(self, name: str, value: str | None, local: bool = False) -> None:
        """As `set`, but a rollback undoes it, and so does a commit if it is `local`."""
        before = self.values.get(name, "")
        self.set(name, value)
        self._on_rollback.setdefault(name, before)
        if local:
            self._on_commit.setdefault(name, before)
        else:
            self._on_commit.pop(name, None)

    def take_restorations(self, commit: bool) -> dict[str, str]:
        """The values to restore once the transaction has ended."""
        values = self._on_commit if commit else self._on_rollback
        self._on_commit, self._on_rollback = {}, {}
        return values

    def restore(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            self.set(name, value)

    def start_with(self, parameters: dict[str, str]) -> None:
        options = re.findall(r"(?:-c *|--)(\w+)=((?:\\.|\S)*)", parameters.get("options", ""))
        for name, value in parameters.items():
            if name.lower() in self.values:
                self.set(name.lower(), value.strip("'"))
        for name, value in options:
            self.set(name.lower(), re.sub(r"\\(.)", r"\1", value))
        self.defaults = dict(self.values)

    @property
    def timeout_seconds(self) -> float:
        return _seconds(self.values["statement_timeout"]) or float("inf")


def _seconds(duration: str) -> float:
    if not (parts := re.fullmatch(r"([0-9]{1,12}) *(|ms|s|min|h|d)", duration)):
        raise Failure("22023", f"statement_timeout is {duration!r}; give milliseconds, or a time such as '30s'.")
    return int(parts[1]) * _SECONDS[parts[2]]
