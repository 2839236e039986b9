"""The plan of a fit: what was asked for, what the data allow, and so which method runs.

`check_request` reads the parameters that estimators share, and refuses what it can
before any row is read. `make_plan` then makes the first pass over the data, and applies
the same `_rules` again with the number of columns that vary. The others get no
coefficient, and if they are many, they are dropped.
"""

import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from pufast import _rules as rules
from pufast._columns.encoding import Encoding, learn_encoding, warn_of_idle_labelling
from pufast._columns.linear import encode, encode_data, features_from, linear_terms
from pufast._data.arguments import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_threads,
    is_dask,
)
from pufast._data.capacity import (
    FIT_VECTORS,
    RIDGE_VECTORS,
    check_coefficients,
    check_workspace,
)
from pufast._data.data import ANYTHING, NUMBERS, TABLE, Data, distinct_rows
from pufast._data.features import as_matrix
from pufast._data.labels import check_groups, encode_groups
from pufast._design.design import Design
from pufast._design.view import Term
from pufast._inference.clusters import Clusters
from pufast._inference.propensity import with_labelling
from pufast._inference.sampling import CaseControl, Sampling
from pufast._inference.sandwich import Survey
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._rules import Rule, Traits
from pufast._selection.routing import route
from pufast._solvers.joint.dccp import MAX_ENTRIES, MAX_ROWS
from pufast._solvers.minimize import null_model
from pufast._solvers.result import MAX_MATRIX_FEATURES, Limits, is_matrix_free
from pufast._types import Flags, Floats, Indices, Input, Interval, Matrix
from pufast._warnings import warn

_SCHEMES = {"single": Sampling, "case-control": CaseControl}
_NARROWEST = 1e-9  # a range whose ends are relatively this near is one value
_FEW_COLUMNS = 40  # this many columns cost little, whether or not they vary


class Request(NamedTuple):
    """The checked parameters that estimators share."""

    model: str  # the estimator's name
    traits: Traits
    scheme: type[Sampling]
    known: str  # one of `sampling.KNOWN`
    value: Any  # of what is known: a number, a range, or an estimator of c
    label_features: Any
    fit_intercept: bool
    n_threads: int | None
    threads: int  # the number that `n_threads` comes to on this machine
    verbose: int
    limits: Limits
    # The coefficients, the intercept and c of an earlier fit, for a warm start.
    previous: tuple[Floats, float, float] | None = None

    @property
    def argument(self) -> str:
        """The name of the parameter through which `value` was given."""
        return "class_prior" if self.traits & rules.GIVEN_PRIOR else "label_frequency"

    @contextmanager
    def progress(
        self, name: str, total: int | None = None, leave: bool = True
    ) -> Iterator[Limits]:
        """The solvers' limits. With `verbose`, their monitor advances a bar."""
        if not self.verbose:
            yield self.limits
            return
        from tqdm.auto import tqdm

        class Bar(tqdm):
            """A bar that keeps no thread, and fixes no multiprocessing start method."""

            monitor_interval = 0

        Bar.set_lock(threading.RLock())
        with Bar(desc=name, total=total, leave=leave, unit=" steps") as bar:

            def advance(risk: float, c: float) -> None:
                bar.set_postfix(risk=f"{risk:.6f}", c=f"{c:.4f}", refresh=False)
                bar.update()

            yield self.limits._replace(monitor=advance)


@dataclass(frozen=True)
class Plan:
    """All that a method needs in order to fit."""

    request: Request
    traits: Traits  # the request's, and those of the data
    data: Data  # on the kept columns, and with any sampling weights rescaled
    design: Any  # the `Design` of the data; None if X stays a table or is passed on
    width: int  # the number of columns that vary
    labelling: Indices  # the places of the `label_features` among the kept columns
    totals: tuple[float, float]  # the caller's total weight, and its labeled share
    share: float  # the labeled share after any rescaling
    allowed: float | Interval | None  # c if it is known, or its range
    survey: Survey | None  # if the fit is robust
    clusters: Clusters | None  # if it has groups or strata
    encoding: Encoding | None  # if X is a raw table
    terms: tuple[Term, ...]  # by which a linear model has made the table into `data`

    @property
    def c(self) -> float | None:
        """The label frequency, or None if it is to be fitted."""
        return None if isinstance(self.allowed, tuple) else self.allowed

    @property
    def or_default(self) -> str:
        """Advice to try the default model; empty if it is in use or would refuse."""
        traits = self.traits - rules.L1 - rules.JOINT | rules.LOGISTIC | rules.AUTO
        if self.traits & (rules.AUTO | rules.SMOOTH) or _refusal(traits):
            return ""
        name = "" if self.traits & rules.LOGISTIC else "PULogisticRegression with "
        ridge = " and l1_ratio=0" if self.traits & rules.L1 and not name else ""
        return f', or use {name}C="auto"{ridge}'

    @property
    def tempering(self) -> float:
        """The factor on the log-evidence for c: 1 unless a table has free text."""
        return self.encoding.tempering if self.encoding else 1.0

    def predicted_design(self) -> Design:
        """A linear model's rows as predictions see them, without held-out scores."""
        assert self.encoding is not None
        table, request = self.encoding.data, self.request
        X = self.data.kept.narrow(encode(table.X, self.terms))
        rows = Data(as_matrix(X), table.labeled, table.weight, table.classes)
        plain = rows.design(request.fit_intercept, request.threads)
        source = plain.source.with_view(self.design.source.view)
        return Design(source, plain.moments, request.fit_intercept)

    def sampling(self, c: float) -> Sampling:
        """What a fitted c means for the population. A given c stays exact."""
        known, scheme = self.request.known, self.request.scheme
        prior = self.request.value if known == "prior" else None
        return scheme.fitted(self.c or c, self.share, known, prior)

    def limit(self, uncertainty: Uncertainty) -> Uncertainty:
        """A fit's uncertainty, less any intervals that this plan rules out."""
        if rule := _no_intervals(self.traits):
            advice = self.or_default and f"{self.or_default} for those of c and counts"
            names = {"model": self.request.model, "or_default": advice}
            return Uncertainty.undefined(rule.message.format_map(names))
        if rule := _no_coefficient_intervals(self.traits):
            return uncertainty.without_coefficients(uncertainty.reason or rule.message)
        return uncertainty

    def warm_start(self, c: float | None) -> Floats | None:
        """The previous fit as theta, if there is one and it suits these rows."""
        if self.request.previous is None:
            return None
        design, (coef, intercept, last_c) = self.design, self.request.previous
        if len(coef) != self.data.schema.width:
            return None
        c = min(0.99, last_c) if c is None else c
        intercept *= design.fit_intercept
        start = design.from_model(self.data.kept.narrow(coef), intercept, math.log(c))
        # Coefficients that ran off on other data would trap this fit too.
        risk = Objective(design)
        return start if risk.value(start) <= risk.value(null_model(design, c)) else None


def check_request(
    model: str,
    parameters: Mapping[str, Any],
    traits: Traits,
    X: Input,
    metadata: Mapping[str, Any],
) -> Request:
    """Check the shared parameters. `traits` tell of the others, such as a solver."""
    get = parameters.get  # a parameter that the estimator lacks gets a default
    tol = check_number("tol", get("tol", 0), 0, closed="[)")
    limits = Limits(tol, check_count("max_iter", get("max_iter", 1)))
    check_flag("warm_start", get("warm_start", False))
    threads = check_threads(n_threads := get("n_threads", 1))
    if not isinstance(verbose := get("verbose", 0), bool):
        check_count("verbose", verbose, 0)
    fit_intercept = check_flag("fit_intercept", get("fit_intercept", True))
    scheme = _SCHEMES[check_choice("sampling", get("sampling", "single"), _SCHEMES)]
    c, prior = get("label_frequency"), get("class_prior")
    known, value = ("c", c) if prior is None else ("prior", prior)
    is_range = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    is_estimator = hasattr(c, "fit")
    traits = traits | _those(
        (rules.NO_INTERCEPT, not fit_intercept),
        (rules.CASE_CONTROL, scheme.pooled),
        (rules.ROBUST, check_flag("robust", get("robust", False))),
        (rules.GIVEN_C, c is not None and not is_estimator),
        (rules.C_ESTIMATOR, is_estimator),
        (rules.GIVEN_PRIOR, prior is not None),
        (rules.RANGE, is_range or isinstance(value, range)),
        (rules.CATEGORIES, _lists_some(get("categorical_features"))),
        (rules.TEXT_FEATURES, _lists_some(get("text_features"))),
        (rules.GROUPS, "groups" in metadata),
        (rules.STRATA, "strata" in metadata),
        (rules.DASK, is_dask(X)),
        (rules.SPARSE, sparse.issparse(X)),
    )
    rest = get("label_features"), fit_intercept, n_threads, threads, verbose, limits
    request = Request(model, traits, scheme, known, value, *rest)
    refuse(model, traits, X, name=request.argument, value=value)
    if value is None or is_estimator:
        return request._replace(known="c" if is_estimator else "nothing")
    value = _check_share(request.argument, value, bool(traits & rules.RANGE))
    known = f"range of {known}" if isinstance(value, tuple) else known
    return request._replace(known=known, value=value)


def refuse(model: str, traits: Traits, X: Input, **facts: Any) -> None:
    """Raise the error of the first rule that a fit, or a prediction, would break."""
    if rule := _refusal(traits):
        message = rule.message.format(model=model, container=type(X).__name__, **facts)
        raise rule.error(message)


def make_plan(request: Request, data: Data) -> Plan:
    """Measure the data, refuse what they rule out, and settle what is known of c."""
    traits, labelling = request.traits, _check_label_features(request, data)
    survey = clusters = totals = None
    if traits & rules.ROBUST:
        strata = data.strata()
        survey, clusters = _check_survey(data, strata)
        totals = _totals(strata)
        if survey.weighted:  # a prior or penalty then weighs as on the effective rows
            data = data.rescaled(request.scheme.weight_scales(strata))

    given, encoding = data, None
    terms: tuple[Term, ...] = ()

    def learn(data: Data, labelling: set[int]) -> Encoding:
        codes = clusters.codes if clusters and traits & rules.GROUPS else None
        with request.progress("Columns", leave=False) as limits:
            sampled = bool(survey), codes
            return learn_encoding(data, labelling, *sampled, limits, request.threads)

    if data.form == TABLE and not traits & rules.SMOOTH:
        encoding = learn(data.loaded(), {*labelling})
        terms = linear_terms(encoding)
        warn_of_idle_labelling(data, labelling, terms)
        data, labelling = encode_data(encoding, terms), features_from(terms, labelling)

    data, design, width = _find_varying(request, data, labelling)
    n = data.n_rows
    traits |= _those(
        (rules.LABEL_FEATURES, len(labelling) > 0),
        (rules.C_IS_ONE, traits & rules.GIVEN_C and request.value == 1),
        (rules.SPARSE, sparse.issparse(given.X)),
        (rules.WIDE, is_matrix_free(width)),
        (rules.WIDE_TABLE, width > rules.MAX_TABLE_COLUMNS),
        (rules.LARGE, n > MAX_ROWS or n * width > MAX_ENTRIES),
    )
    refuse(request.model, traits, data.raw, rows=n, width=width)

    # A method that would take Dask input needs only sums, so a file can stay on disk.
    if data.form != ANYTHING and not data.is_in_place:
        stored = traits & rules.DASK or isinstance(data.raw, np.memmap)
        if not stored or _refusal(traits | rules.DASK):
            data, design = data.loaded(), None
    if data.form == NUMBERS and design is None:
        design = _first_pass(request, data)
    weight, share = (design.weight, design.share) if design else _totals(data.strata())
    allowed = _allowed_frequency(request, given, share)
    labelling = data.kept.inner(labelling)
    if data.form == TABLE:
        data = (encoding := learn(data, {*labelling})).data
    if design and len(labelling):
        design = with_labelling(design, labelling, allowed, request.scheme.pooled)
    return Plan(
        request,
        traits,
        data,
        design,
        width,
        labelling,
        totals or (weight, share),
        share,
        allowed,
        survey,
        clusters,
        encoding,
        terms,
    )


def estimate_frequency(estimator: Any, data: Data) -> float:
    """c, from a clone of an estimator of it."""
    keywords = route(estimator, "fit", data.keywords)
    fitted = clone(estimator).fit(data.raw, data.labeled.astype(np.intp), **keywords)
    name = f"label_frequency_ of the fitted {type(fitted).__name__}"
    return check_number(name, getattr(fitted, "label_frequency_", None), 0, 1)


def _lists_some(chosen: Any) -> bool:
    return chosen is not None and np.size(np.asarray(chosen, object)) > 0


def _those(*traits: tuple[Traits, Any]) -> Traits:
    return frozenset().union(*(trait for trait, holds in traits if holds))


def _first(among: list[Rule], traits: Traits) -> Rule | None:
    for rule in among:
        if not any(map(traits.isdisjoint, rule.when)) and not traits & rule.unless:
            return rule
    return None


_refusal = cache(partial(_first, rules.REFUSALS))
_no_intervals = cache(partial(_first, rules.NO_INTERVALS))
_no_coefficient_intervals = cache(partial(_first, rules.NO_COEFFICIENT_INTERVALS))


def _totals(strata: Floats) -> tuple[float, float]:
    weight = float(strata[1].sum())
    return weight, float(strata[1, 1] / weight)


def _find_varying(
    request: Request, data: Data, labelling: Indices
) -> tuple[Data, Design | None, int]:
    """The data to fit, their design if it is at hand, and how many columns vary."""
    if data.form == ANYTHING:
        return data, None, 0
    if data.form == TABLE:
        few = data.width <= _FEW_COLUMNS
        varies = np.ones(data.width, bool) if few else data.varies()
        return _narrowed(request, data, varies, labelling), None, int(varies.sum())
    if sparse.issparse(data.X):  # empty columns can go before any work on each
        check_coefficients(data.width)
        data = _narrowed(request, data, _filled(data.X), labelling)
    design = _first_pass(request, data)
    fewer = _narrowed(request, data, design.inverse_scale > 0, labelling)
    return fewer, design if fewer is data else None, design.n_varying


def _filled(X: Matrix) -> Flags:
    """The columns of a sparse X with a stored entry; or all, once most have one."""
    filled, step = np.zeros(X.shape[1], bool), max(X.shape[1], 1 << 16)
    for start in range(0, X.nnz, step):
        filled[X.indices[start : start + step]] = True
        if 2 * np.count_nonzero(filled) > max(len(filled), 2 * MAX_MATRIX_FEATURES):
            return np.ones_like(filled)
    return filled


def _narrowed(request: Request, data: Data, wanted: Flags, labelling: Indices) -> Data:
    """Drop the columns that are not `wanted`, if that is worth a copy of the others.

    It is if most can go, or if only then can a p x p matrix be formed. Another
    classifier is shown all the columns that the caller gave.
    """
    width, count = len(wanted), int(np.count_nonzero(wanted))
    worth = 2 * count <= width or is_matrix_free(width) > is_matrix_free(count)
    if width <= _FEW_COLUMNS or not worth or request.traits & rules.WRAPPER:
        return data
    places = data.kept.inner(labelling)
    others = np.setdiff1d(np.flatnonzero(wanted), places)
    if not len(others):  # the class needs a column, if only a constant one
        others = np.setdiff1d(np.arange(len(places) + 1), places)[:1]
    return data.keep(np.union1d(others, places))


def _first_pass(request: Request, data: Data) -> Design:
    traits = request.traits
    if data.is_in_place:
        has_ridge = traits & (rules.LOGISTIC | rules.JOINT | rules.LEE_LIU)
        light = traits & rules.L1 or not has_ridge
        check_workspace(data.X, FIT_VECTORS if light else RIDGE_VECTORS)
    rows = data.balanced() if traits & rules.LEE_LIU else data
    return rows.design(request.fit_intercept, request.threads)


def _check_label_features(request: Request, data: Data) -> Indices:
    columns = data.schema.select("label_features", request.label_features, data.raw)
    if len(columns) and len(columns) == data.schema.width:
        raise ValueError(
            "label_features lists every column of X, which leaves none to say which "
            "rows are positive. List only those that decide who gets a label."
        )
    return columns


def read_clusters(data: Data, metadata: Mapping[str, Any]) -> Clusters | None:
    """The clusters that any `groups` and `strata` give. A group's name need only be
    unique in its stratum, as in most surveys' files."""
    codes = {}
    for name in "strata", "groups":
        if (given := metadata.get(name)) is not None:
            values = check_groups(data.gather(name, given), data.n_rows, name)
            codes[name] = encode_groups(values)[1]
    if not codes:
        return None
    every = Clusters.of_rows(data.n_rows)
    strata = codes.get("strata", every.strata)
    firsts, places = distinct_rows([strata, codes.get("groups", every.codes)])
    return Clusters(places, strata[firsts])


def _check_survey(data: Data, sums: Floats) -> tuple[Survey, Clusters | None]:
    """The design of a robust fit's sample. `sums` are those of `Data.strata`."""
    survey = Survey(int(sums[0].sum()), int(sums[0, 1]), 0, data.weight is not None)
    if (clusters := read_clusters(data, data.metadata)) is None:
        return survey, None
    if len((clusters := clusters.among(data.has_weight())).strata) < 2:
        raise ValueError(
            "groups puts every row in one cluster, which leaves nothing to measure "
            "the error by. Pass finer groups, or none."
        )
    if "groups" in data.metadata:
        survey = survey._replace(clusters=len(clusters.strata))
    if "strata" in data.metadata:
        survey = survey._replace(strata=int(clusters.strata.max()) + 1)
    return survey, clusters


def _check_share(name: str, value: Any, is_range: bool) -> float | Interval:
    """A label frequency or a class prior, or a (low, high) range of either."""
    closed = "()" if name == "class_prior" else "(]"
    if not is_range:
        return check_number(name, value, 0, 1, closed)
    ends = [check_number(f"Each end of {name}", end, 0, 1, "[]") for end in value]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"A range for {name} is (low, high); got {value!r}.")
    if ends[1] <= ends[0] * (1 + _NARROWEST):
        return check_number(name, ends[0], 0, 1, closed)
    return ends[0], ends[1]


def _allowed_frequency(
    request: Request, data: Data, share: float
) -> float | Interval | None:
    """c or its range, from whatever was given; `share` of the rows are labeled."""
    known, value, scheme = request.known, request.value, request.scheme
    if request.traits & rules.C_ESTIMATOR:
        return estimate_frequency(value, data)
    if known == "prior":
        return scheme.frequency(value, share)
    if known == "c" and value < share:
        warn(
            f"label_frequency={value:g} is below the share of labeled rows, "
            f"{share:.4g}, which implies that every row is positive. Check its value."
        )
    if not isinstance(value, tuple):
        return value
    low, high = value
    if known == "range of prior":
        least = max(low, scheme.least_prior(share))
        low, high = (scheme.frequency(prior, share) for prior in (high, least))
    if not high > max(low, share) * (1 + _NARROWEST):
        raise ValueError(
            f"The {known}, {value}, leaves no c above the share of labeled rows, "
            f"{share:.4g}, all of which are positive. Check it."
        )
    return low, high
