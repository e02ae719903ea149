"""The functions that find segments."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any

from duckmine.database.runs import TaskKind
from duckmine.errors import Error
from duckmine.functions.declaration import Binding
from duckmine.functions.distances import ByDistance, DistanceOptions
from duckmine.functions.parameters import Choice, Kind, Number, Struct, Whole
from duckmine.functions.training import HasSource, InputOptions, Trainer, Unsupervised
from duckmine.functions.using import OnRow

MOST_CLUSTERS = 1000

_CHOOSE_K = TaskKind(
    "choose_k",
    "duckmine.models.clusters.choosing:ChooseK",
    'k BIGINT, "within" DOUBLE, "between" DOUBLE, silhouette DOUBLE, smallest_cluster BIGINT',
)
_LINKAGE = Choice(
    "How far apart two groups are; 'divisive' splits from the top down instead.",
    *("ward", "single", "complete", "average", "centroid", "divisive"),
)
_RESTARTS = Whole("How many random starts compete.", 1, 1000)
_MAX_ITERATIONS = Whole("Most times the centres move.", 1)
_TOLERANCE = Number("Stop when the centres' squared moves add up to less than this share of the mean variance.")

ClusterCount = Annotated[int | None, Whole("How many clusters; NULL to have it chosen.", 1, MOST_CLUSTERS)]


class _Centres(Struct):
    def __init__(self, help: str) -> None:
        super().__init__(Kind(help), "")
        self.expected = (
            f"a list (JSON in the shell) of 1 to {MOST_CLUSTERS:,} lists or structs, such as [[2, 2], [2, 4]]"
        )

    def check(self, name: str, value: Any) -> Any:
        def plain(cell: Any) -> Any:
            if cell is None or isinstance(cell, bool):
                return cell
            return float(cell) if isinstance(cell, Real | Decimal) else str(cell)

        def centre(cells: Any) -> Any:
            if isinstance(cells, Mapping):
                return {str(column): plain(cell) for column, cell in cells.items()}
            return list(map(plain, cells)) if isinstance(cells, list | tuple) else self.refuse(name, value)

        if not isinstance(value, list | tuple) or not 1 <= len(value) <= MOST_CLUSTERS:
            self.refuse(name, value)
        return list(map(centre, value))


class _Clustering(ByDistance, Unsupervised):
    pass


class _HasK(HasSource):
    k: ClusterCount = None


class Kmeans(_Clustering, _HasK):
    """Segments of similar rows, each around its centre."""

    function_name = "kmeans"
    example = "CREATE TABLE segments AS FROM duckmine.kmeans('customers', k := 4, ignore := ['churned'])"

    init: Annotated[Any, _Centres("The centres to start from, in the columns' own units.")] = None
    restarts: Annotated[int, _RESTARTS] = 10
    max_iterations: Annotated[int, _MAX_ITERATIONS] = 300
    tolerance: Annotated[float, _TOLERANCE] = 1e-4

    def check(self) -> None:
        if self.init and self.k not in (None, len(self.init)):
            raise Error(f"k is {self.k}, but init has {len(self.init)} centre(s); leave k out.")


class Hierarchical(_Clustering, _HasK):
    """Segments that nest, and the merges that made them."""

    function_name = "hierarchical"
    example = "FROM duckmine.hierarchical('customers', k := 3, features := ['age', 'monthly_bill'])"

    linkage: Annotated[str, _LINKAGE] = "ward"


class Som(_Clustering):
    """A Kohonen map: a grid of segments in which neighbours are alike."""

    function_name = "som"
    example = "FROM duckmine.som('customers', width := 4, height := 3)"

    width: Annotated[int, Whole("Cells in a row of the map.", 1)] = 5
    height: Annotated[int, Whole("Rows of cells.", 1)] = 5
    epochs: Annotated[int, Whole("Passes over the rows.", 1, 100_000)] = 30

    def check(self) -> None:
        if self.width * self.height > MOST_CLUSTERS:
            raise Error(
                f"width and height give {self.width * self.height:,} cells, past the limit of {MOST_CLUSTERS:,}; "
                "lower them."
            )


class _KRange(HasSource):
    method: Annotated[str, Choice("The function that clusters.", "kmeans", "hierarchical")] = "kmeans"
    min_k: Annotated[int, Whole("Fewest clusters to try.", 1, MOST_CLUSTERS)] = 2
    max_k: Annotated[int, Whole("Most clusters to try.", 1, MOST_CLUSTERS)] = 12


class ChooseK(DistanceOptions, InputOptions, _KRange):
    """How tight, distinct and balanced the clusters are for each k.

    `within` is the mean distance from a row to its centre, and `between` the mean distance between two centres.
    An option left NULL takes the method's default.
    """

    function_name = "choose_k"
    returns = "`k, within, between, silhouette, smallest_cluster`"
    example = "FROM duckmine.choose_k('customers', max_k := 6, features := ['age', 'monthly_bill'])"

    linkage: Annotated[str | None, _LINKAGE] = None
    restarts: Annotated[int | None, _RESTARTS] = None
    max_iterations: Annotated[int | None, _MAX_ITERATIONS] = None
    tolerance: Annotated[float | None, _TOLERANCE] = None

    def check(self) -> None:
        if self.min_k > self.max_k:
            raise Error(f"min_k is {self.min_k}, which is above max_k ({self.max_k}); lower it, or raise max_k.")
        self._trainer()

    def _trainer(self) -> Trainer:
        function = Kmeans if self.method == "kmeans" else Hierarchical
        given = {n: value for n, value in self.arguments().items() if value is not None and n not in _KRange.parameters}
        for name in sorted(given.keys() - function.parameters.keys()):
            raise Error(f"{name} is given, but method {self.method!r} has no use for it; drop it or change method.")
        return function(source=self.source, **given)

    def query(self, binding: Binding) -> str:
        table = binding.tables["source"]
        plan = self._trainer().plan(table)
        options = plan.as_options() | {"min_k": self.min_k, "max_k": self.max_k}
        return _CHOOSE_K.query(binding.owner, options, {"source": plan.rows(table)})


class Distance(OnRow):
    """How far a row is from the centre of its cluster. Unusual rows are far."""

    function_name = "distance"
    returns = "a number, in the scaled units that the model compares"
    example = "SELECT id, duckmine.distance('segments', p) FROM prospects p"
