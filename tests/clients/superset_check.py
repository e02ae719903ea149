"""Charts duckmine.predict in a real Apache Superset, whose pins need an environment of its own. Not run by pytest.

uv venv superset-env
uv pip install -p superset-env apache-superset psycopg2-binary rich cachetools 'flask-caching<2.4'
python tests/clients/superset_check.py superset-env chart.png
"""

import http.cookiejar
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parent.parent))
from serving import free_port, make_shop, serving

SCORED = "SELECT c.*, duckmine.predict('churn', c) AS will_churn FROM customers c"
# Anonymous visitors are administrators, so that the browser need not log in. It listens on loopback for a minute.
CONFIG = """
SECRET_KEY = {key!r}
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db"
WTF_CSRF_ENABLED = TALISMAN_ENABLED = False
AUTH_ROLE_PUBLIC = "Admin"
"""


@contextmanager
def superset(program, folder, password):
    (folder / "config.py").write_text(CONFIG.format(key=secrets.token_hex(32), folder=folder))
    environment = os.environ | {"SUPERSET_CONFIG_PATH": str(folder / "config.py"), "SUPERSET_HOME": str(folder)}
    admin = f"fab create-admin --username admin --firstname a --lastname b --email a@example.com --password {password}"
    for step in ("db upgrade", admin, "init"):
        done = subprocess.run([program, *step.split()], env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr[-3000:]
    port = free_port()
    with subprocess.Popen([program, "run", "-h", "127.0.0.1", "-p", str(port)], env=environment) as process:
        try:
            for _ in range(120):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def make_chart(url, password, server):
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
    opener.open(f"{url}/login/", f"username=admin&password={password}".encode(), timeout=60)

    def call(path, **body):
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{url}/api/v1/{path}", data, {"Content-Type": "application/json"})
        try:
            return json.load(opener.open(request, timeout=120))
        except urllib.error.HTTPError as error:
            sys.exit(f"{path}: {error.read().decode()}")

    uri = f"postgresql://duckmine:{quote(server.password)}@127.0.0.1:{server.port}/shop"
    database = call("database/", database_name="shop", sqlalchemy_uri=uri)["id"]
    tables = call(f"database/{database}/tables/?q=(schema_name:main)")["result"]
    assert "customers" in [table["value"] for table in tables]
    assert call("dataset/", database=database, schema="main", table_name="customers")["data"]["columns"]
    dataset = call("dataset/", database=database, schema="main", table_name="scored", sql=SCORED)["id"]
    kind = "echarts_timeseries_bar"
    form = {"viz_type": kind, "x_axis": "contract", "metrics": ["count"], "groupby": ["will_churn"], "show_value": True}
    source = {"datasource_id": dataset, "datasource_type": "table"}
    return call("chart/", slice_name="Predicted churn", viz_type=kind, params=json.dumps(form), **source)["id"]


def main(environment, picture):
    password = secrets.token_hex(12)
    with (
        TemporaryDirectory() as folder,
        superset(Path(environment) / "bin/superset", Path(folder), password) as url,
        serving(make_shop(f"{folder}/shop.duckdb"), password="") as server,
    ):
        page = f"{url}/explore/?slice_id={make_chart(url, password, server)}"
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
        flags += " --disable-component-update --window-size=1500,900 --virtual-time-budget=60000"
        flags += " --no-sandbox" * (os.geteuid() == 0)
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        files = [f"--user-data-dir={folder}/browser", f"--screenshot={picture}"]
        browser = shutil.which("chromium") or sys.exit("chromium is not installed")
        subprocess.run([browser, *flags.split(), only_loopback, *files, page], check=True, timeout=240)
    print(f"Look at {picture}: it should show customers by contract and predicted churn.")


if __name__ == "__main__":
    main(*sys.argv[1:])
