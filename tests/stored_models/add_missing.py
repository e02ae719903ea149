"""Stores a model, and its answers, for each test case that has none yet. Later releases must still open them."""

import json
import sys
from pathlib import Path

import duckmine

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from model_tables import CASES, CLUSTERINGS, mixed, train  # noqa: E402

con, rows = duckmine.connect(), HERE / "rows.parquet"
if not rows.exists():
    con.table(mixed(con, "people", 12, seed=2)).write_parquet(str(rows))
mixed(con, "people", 80)
for case in CASES | CLUSTERINGS:
    if not (HERE / f"{case}.parquet").exists():
        model = train(con, case)
        model.relation().write_parquet(str(HERE / f"{case}.parquet"), compression="zstd")
        answers = model.score(str(rows)).select("prediction, confidence").fetchall()
        (HERE / f"{case}.json").write_text(json.dumps([value for row in answers for value in row]) + "\n")
