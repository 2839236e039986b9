"""A fitted model, alone or at the end of a Pipeline."""

from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pufast._types import Data


class Steps(NamedTuple):
    """A model, and the Pipelines of transformers that prepare its features."""

    transformers: tuple[Pipeline, ...]
    final: Any

    def transform(self, X: Data) -> Data:
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def feature_names(self) -> list[str]:
        """Of the final model's features; x0, x1, ... if a step cannot name its own."""
        names = getattr(self.final, "feature_names_in_", None)
        if names is None:
            try:
                for transformer in self.transformers:
                    names = transformer.get_feature_names_out(names)
            except (AttributeError, ValueError):
                names = None
        if names is None or len(names) != self.final.n_features_in_:
            return [f"x{j}" for j in range(self.final.n_features_in_)]
        return [str(name) for name in names]


def feature_names(model: Any) -> list[str]:
    """Those that a fitted model saw, or x0, x1, ..."""
    return Steps((), model).feature_names()


def split_steps(model: Any) -> Steps:
    """Open any Pipelines, nested or frozen."""
    transformers = []
    while isinstance(model, Pipeline | FrozenEstimator):
        if isinstance(model, FrozenEstimator):
            model = model.estimator
            continue
        if len(model) > 1:
            transformers.append(model[:-1])
        model = model[-1]
    return Steps(tuple(transformers), model)


def check_model(model: Any, attribute: str, kind: str) -> Steps:
    """The steps of a fitted model that has `attribute`, and so is of this `kind`."""
    steps = split_steps(model)
    final = steps.final
    if isinstance(final, type) or not hasattr(final, "fit"):
        got = f"the class {final.__name__}" if isinstance(final, type) else None
        raise TypeError(f"model must be a fitted {kind}; got {got or _name(final)}.")
    check_is_fitted(final)
    if not hasattr(final, attribute):
        inner = [
            name for name in ("best_estimator_", "estimator_") if name in vars(final)
        ]
        fits = inner and hasattr(split_steps(vars(final)[inner[0]]).final, attribute)
        raise TypeError(
            f"model must be a fitted {kind}, or a Pipeline that ends in one; got "
            f"{_name(final)}." + (f" Pass its {inner[0]}." if fits else "")
        )
    return steps


def check_pu_model(model: Any) -> Steps:
    """The steps of a fitted model that can say which unlabeled rows are positive."""
    kind = "pufast classifier with a label frequency"
    return check_model(model, "predict_unlabeled_proba", kind)


def _name(value: Any) -> str:
    return type(value).__name__
