"""The part that an estimator plays in scikit-learn's metadata routing."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sklearn.utils.metadata_routing import MetadataRouter

from pufast._selection.routing import add_child, is_routing
from pufast._types import Data

# The parameters that may hold an object, and the method of it that `fit` calls.
_CHILDREN = {
    "estimator": "fit",
    "label_frequency": "fit",
    "cv": "split",
    "scoring": "score",
}


class RouterMixin:
    """For an estimator whose `fit` ends in `groups=None, **params`."""

    # So that groups meant for an outer splitter need no request here.
    __metadata_request__fit: ClassVar[dict[str, bool | None]] = {"groups": False}

    def get_metadata_routing(self) -> MetadataRouter:
        """What this estimator asks for, and what the objects that it holds do."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        for name, method in _CHILDREN.items():
            if hasattr(self, name):
                add_child(router, name, getattr(self, name), method, usual=False)
        return router

    def _check_metadata(
        self, groups: Data, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Those that were given. Something must have asked for each of `params`."""
        if params and not is_routing():
            raise TypeError(
                f"{type(self).__name__}.fit got the unexpected arguments "
                f"{sorted(params)}. To pass them on, use "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if params:
            self.get_metadata_routing().validate_metadata(method="fit", params=params)
        given = {"groups": groups, **params}
        return {name: value for name, value in given.items() if value is not None}
