"""The page of a model: what it learned, and how it does on some rows."""

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling import calls
from duckmine.errors import Error
from duckmine.functions.evaluation import Evaluate
from duckmine.model import Model
from duckmine.models import loading, storage
from duckmine.models.clusters.segments import Segments
from duckmine.models.fitted import label_place
from duckmine.models.trees.single import SingleTree
from duckmine.report import classes, estimates, learning, rule_lists, segments, trees
from duckmine.report.charts import MOST_BARS, bars, only
from duckmine.report.page import Figure, Page
from duckmine.report.trial import Trial

_NAMES = {
    "tree": "Decision tree",
    "forest": "Random forest",
    "boost": "Boosted trees",
    "mlp": "Neural network",
    "kmeans": "Segments by k-means",
    "hierarchical": "Hierarchy of segments",
    "som": "Kohonen map",
    "knn": "Nearest neighbours",
    "rule_classifier": "Rule classifier",
}


def page(model: Model, source: object, label: object, con: DuckDBPyConnection) -> Page:
    fitted = loading.already_loaded(model.digest) or storage.load(model.relation().select("payload").fetchall()[0][0])
    predictor, task = fitted.predictor, fitted.schema.task
    if label is not None and task != "classification":
        raise Error(f"label is {label!r}, but this model is for {task} and has no classes; leave it out.")
    place = fitted.positive if label is None else label_place(fitted.schema, "label", str(label))
    title = _NAMES.get(fitted.method, fitted.method) + (f" for {model.target}" if task != "clustering" else "")
    summary = f"{model.summary}; learned from {model.rows:,} rows and {len(model.features):,} column(s)."
    made = Page(title, summary[0].upper() + summary[1:], notes=model.notes.splitlines())

    if isinstance(predictor, SingleTree):
        made.figures.append(trees.figure(predictor, fitted.decide))
    elif isinstance(predictor, Segments):
        made.figures += segments.figures(predictor)
    if source is not None:
        with calls.prepared(Evaluate, {"model": model, "source": source}, con) as call:
            trial = Trial(fitted, call.arguments()["model"], call.arguments()["source"], con)
            if task == "classification":
                classes.judge(made, trial, place)
            else:
                (estimates.judge if task == "regression" else segments.judge)(made, trial)
    elif task != "clustering":
        made.notes.append("To see how well it does, give a source: rows with the target, best not those of training.")
    about = "Each column's share of what was learned in training."
    made.figures += [_importance(model.importance(), about, ".1~%"), *learning.curves(fitted)]
    if isinstance(predictor, Segments):
        made.figures.append(segments.table(model.describe()))
    elif fitted.method in ("tree", "rule_classifier") and not isinstance(predictor, SingleTree):
        made.figures += rule_lists.figures(model.describe())
    return made


def importance_page(result: DuckDBPyRelation) -> Page:
    return Page("Importance", figures=[_importance(result, "How much the model relies on each column.", ".3~r")])


def _importance(weights: DuckDBPyRelation, about: str, shape: str) -> Figure:
    top = weights.order("importance DESC, feature ASC").limit(MOST_BARS).project("feature, CAST(importance AS DOUBLE)")
    caption = about + only(MOST_BARS, len(weights), "columns that matter most")
    return Figure("Which columns matter", caption, bars(top.fetchall(), "Importance", shape))
