"""Which of a fit's weights, groups and other metadata go to the objects it calls."""

from collections.abc import Mapping
from functools import singledispatch
from inspect import signature
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)
from sklearn.utils.validation import has_fit_parameter

# The metadata that each method gets, unless its object has a request about it.
_USUAL = {"fit": "sample_weight", "score": "sample_weight", "split": "groups"}
DESIGN = "groups", "strata"  # of a survey


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def route(child: Any, method: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for an estimator's `fit`, a splitter's `split` or a scorer."""
    if not metadata:
        return {}
    if is_routing():
        router = add_child(MetadataRouter(owner="pufast"), "child", child, method, True)
        found = dict(router.route_params(caller="fit", params=metadata).child[method])
    elif method == "fit" and isinstance(child, Pipeline):
        step, last = child.steps[-1]
        found = route(last, method, metadata)
        return {f"{step}__{name}": value for name, value in found.items()}
    else:
        names = {_USUAL[method]}
        if method == "fit":
            names |= {
                name for name in DESIGN if name in metadata and takes(child, name)
            }
        found = {name: metadata[name] for name in names if name in metadata}
    if method == "fit" and "sample_weight" in found:
        _check_takes_weights(child)
    return found


def add_child(
    router: MetadataRouter, name: str, child: Any, method: str, usual: bool
) -> MetadataRouter:
    """Record that `fit` calls this method. `usual` stands in for an unset request."""
    requests = _requests(child)
    own = requests
    if isinstance(requests, MetadataRouter):
        own = getattr(dict(requests).get("$self_request"), "router", None)
    if own is not None and getattr(own, method).requests.get(_USUAL[method]) is None:
        getattr(own, method).add_request(param=_USUAL[method], alias=usual)
    if not usual:
        _leave_weights_to_parent(requests)
    mapping = MethodMapping().add(caller="fit", callee=method)
    return router.add(method_mapping=mapping, **{name: requests})


def _leave_weights_to_parent(requests: MetadataRequest | MetadataRouter) -> None:
    """Cancel a child's requests for weights, which would weigh the whole fit. From
    scikit-learn 1.10 on, its estimators ask for weights unbidden."""
    if isinstance(requests, MetadataRouter):
        for _, route in requests:
            _leave_weights_to_parent(route.router)
        return
    for method in requests.fit, requests.score, requests.transform:
        if method.requests.get("sample_weight", False) in (True, None):
            method.add_request(param="sample_weight", alias=False)


def _requests(child: Any) -> MetadataRequest | MetadataRouter:
    """A copy of the child's metadata requests, which may be changed."""
    try:
        return get_routing_for_object(child)
    except NotImplementedError:  # as from AdaBoostClassifier
        return get_routing_for_object(None)


@singledispatch
def takes(estimator: Any, name: str) -> bool:
    """Whether `fit` takes one of `DESIGN` by name or, as a search does, to pass on."""
    return has_fit_parameter(estimator, name) or bool(
        _requests(estimator).consumes("fit", [name])
    )


def _check_takes_weights(estimator: Any) -> None:
    if not any(
        parameter.name == "sample_weight" or parameter.kind == parameter.VAR_KEYWORD
        for parameter in signature(estimator.fit).parameters.values()
    ):
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight. Choose another "
            "estimator, or fit without weights."
        )
