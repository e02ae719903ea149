"""A dbt-duckdb plugin: with `module: duckmine.dbt` in a profile, models can call duckmine's functions."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from duckmine.calling.registration import register


class Plugin(BasePlugin):  # type: ignore[misc]
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self._catalog = plugin_config.get("catalog", "duckmine")

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        register(conn, catalog=self._catalog)
