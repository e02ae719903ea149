"""The function that trains neural networks."""

from collections.abc import Sequence
from typing import Annotated

from duckmine.errors import Error
from duckmine.functions.parameters import Choice, Flag, ListOf, Number, Whole
from duckmine.functions.training import SCALES, Supervised

MOST_LAYERS = 100


class Mlp(Supervised):
    """A multilayer perceptron: a neural network that scales and codes the columns by itself."""

    function_name = "mlp"
    example = "FROM duckmine.mlp('customers', target := 'churned', hidden := [16])"

    hidden: Annotated[
        Sequence[int], ListOf(Whole("The units of each hidden layer; an empty list for none.", 1, 10_000))
    ] = (64, 32)
    activation: Annotated[str, Choice("The hidden units' function.", "relu", "tanh", "sigmoid")] = "relu"
    optimizer: Annotated[str, Choice("Adam, or plain backpropagation with momentum.", "adam", "sgd")] = "adam"
    learning_rate: Annotated[
        float | None, Number("The size of a step: by default 0.003 for Adam and 0.1 for `sgd`.", 0, 1000, above=True)
    ] = None
    decay: Annotated[float, Number("After `e` epochs the rate is `learning_rate / (1 + decay * e)`.")] = 0.0
    momentum: Annotated[float, Number("The share of the last step that carries into the next; below 1.", 0, 1)] = 0.9
    batch_size: Annotated[
        int | None, Whole("Rows for each update, from 1 to the whole table or more; by default 16 to 256.", 1)
    ] = None
    epochs: Annotated[
        int | None,
        Whole("Most passes over the rows: by default 1,000, or 100 to 2,000 without early stopping.", 1, 1_000_000),
    ] = None
    tolerance: Annotated[float | None, Number("Stop when the training rows' mean squared error is this low.")] = None
    early_stopping: Annotated[bool, Flag("Keep the epoch that does best on held-out rows.")] = True
    l2: Annotated[
        float | None, Number("The penalty on large weights: by default it suits the table, or is 0 for `sgd`.")
    ] = None
    scale: Annotated[str, Choice("How numbers are scaled; `auto` tames skewed ones.", *SCALES)] = "auto"

    def check(self) -> None:
        if self.momentum == 1:
            raise Error("momentum is 1, with which no step would ever fade; use a number below 1, such as 0.9.")
        if len(self.hidden) > MOST_LAYERS:
            raise Error(f"hidden has {len(self.hidden):,} layers, past the limit of {MOST_LAYERS}; use fewer.")
