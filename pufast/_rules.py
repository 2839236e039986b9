"""What goes with what: every combination that is refused, or that has no intervals.

A fit is described by its traits: its estimator, its options and its data. Each trait is
a set of one phrase, so that `A | B` is either of two, or a fit that has both. The plan
applies the rules, and the manual's list is made from them.
"""

from typing import NamedTuple

from pufast._data.arguments import NO_DASK
from pufast._data.tables import NO_SPARSE
from pufast._solvers.joint.dccp import MAX_ENTRIES, MAX_ROWS
from pufast._solvers.result import MAX_MATRIX_FEATURES

Traits = frozenset[str]
MAX_TABLE_COLUMNS = 500
_LIMIT = f"{MAX_MATRIX_FEATURES:,} features"
_TOO_WIDE = f"X has more than {_LIMIT}"
_USE_CCCP = 'Use solver="cccp", which minimises the same risk.'


class Rule(NamedTuple):
    """It holds for a fit that has one trait of each of `when`, and none of `unless`.

    The names in braces in a message are filled in by the plan.
    """

    when: list[Traits]
    message: str
    unless: Traits = frozenset()
    error: type[Exception] = ValueError


def _trait(phrase: str) -> Traits:
    return frozenset([phrase])


# The estimator.
LOGISTIC = _trait("`PULogisticRegression`")
SMOOTH = _trait("`PUSmoothClassifier`")
CROSS_VALIDATED = _trait("`PULogisticRegressionCV`")
JOINT = _trait("`JointClassifier`")
LEE_LIU = _trait("`LeeLiuClassifier`")
AUDITED = _trait("`AuditedClassifier`")
OTHER_MODEL = _trait("another estimator")
# Its options.
AUTO = _trait('`C="auto"`')
NUMERIC_C = _trait("a numeric `C`")
NO_PENALTY = _trait("`C=np.inf`")
L1 = _trait("`l1_ratio > 0`")
MM_SOLVER = _trait('`solver="mm"`')
DCCP_SOLVER = _trait('`solver="dccp"`')
NO_INTERCEPT = _trait("`fit_intercept=False`")
GIVEN_C = _trait("a number or range as `label_frequency`")
C_IS_ONE = _trait("`label_frequency=1`")
C_ESTIMATOR = _trait("an estimator as `label_frequency`")
GIVEN_PRIOR = _trait("`class_prior`")
RANGE = _trait("a range for c or the prior")
CASE_CONTROL = _trait('`sampling="case-control"`')
LABEL_FEATURES = _trait("`label_features`")
CATEGORIES = _trait("`categorical_features`")
TEXT_FEATURES = _trait("`text_features`")
ROBUST = _trait("`robust=True`")
WRAPPER = _trait("a classifier as `estimator`")
# Its data. The last three count only the columns that vary.
GROUPS = _trait("`groups`")
STRATA = _trait("`strata`")
DASK = _trait("a Dask X")
SPARSE = _trait("a sparse X")
WIDE = _trait(f"over {MAX_MATRIX_FEATURES:,} columns")
WIDE_TABLE = _trait(f"over {MAX_TABLE_COLUMNS} columns")
LARGE = _trait(f"over {MAX_ROWS:,} rows or {MAX_ENTRIES:,} entries")


def _no_dask(when: list[Traits], setting: str, unless: Traits = frozenset()) -> Rule:
    message = NO_DASK.replace("{argument}", "X").replace("{taker}", "{model}" + setting)
    return Rule([DASK, *when], message, unless, TypeError)


REFUSALS = [
    Rule(
        [AUTO, L1],
        'C="auto" chooses a ridge only, so it cannot go with l1_ratio > 0. Use '
        "PULogisticRegressionCV to choose C by cross-validation, or give a numeric C.",
    ),
    Rule(
        [GIVEN_PRIOR, GIVEN_C | C_ESTIMATOR],
        "label_frequency and class_prior determine each other. Give only one.",
    ),
    Rule(
        [RANGE],
        "{name} must be a number here; got {value!r}. Besides PUSmoothClassifier, only "
        'PULogisticRegression with C="auto" takes a range.',
        unless=AUTO | SMOOTH,
    ),
    Rule(
        [CASE_CONTROL, GIVEN_C],
        'With sampling="case-control", label_frequency follows from the sizes of the '
        "two samples, so it cannot be given as a number. Give class_prior, or neither.",
    ),
    Rule(
        [CASE_CONTROL, NO_INTERCEPT],
        'sampling="case-control" needs an intercept, which absorbs the sizes of the '
        "two samples. Set fit_intercept=True.",
    ),
    Rule(
        [LABEL_FEATURES, C_IS_ONE],
        "label_frequency=1 says that every positive has its label, which leaves "
        "nothing for label_features to explain. Drop one of the two.",
    ),
    Rule(
        [LOGISTIC | SMOOTH, GROUPS],
        "groups mark clusters of rows, which only robust=True allows for. Set it, or "
        "leave groups out.",
        unless=ROBUST | C_ESTIMATOR,
    ),
    Rule(
        [LOGISTIC | SMOOTH, STRATA],
        "strata describe a survey's design, which only robust=True allows for. Set it, "
        "or leave strata out.",
        unless=ROBUST | C_ESTIMATOR,
    ),
    _no_dask([], "", unless=LOGISTIC | SMOOTH | JOINT | AUDITED),
    _no_dask([L1], " with l1_ratio > 0"),
    _no_dask([DCCP_SOLVER], ' with solver="dccp"'),
    _no_dask([C_ESTIMATOR], " with an estimator as label_frequency"),
    _no_dask([AUTO, WIDE], f' with C="auto" on more than {_LIMIT}'),
    _no_dask([TEXT_FEATURES], " with text_features"),
    _no_dask([LOGISTIC, CATEGORIES], " with categorical_features"),
    Rule(
        [LOGISTIC, CATEGORIES | TEXT_FEATURES, SPARSE],
        "categorical_features and text_features are for a raw table, and X is sparse. "
        "Pass the table before any encoding, or leave them out.",
        error=TypeError,
    ),
    Rule([SMOOTH, SPARSE], NO_SPARSE, error=TypeError),
    Rule(
        [SMOOTH, WIDE_TABLE],
        f"X has {{width:,}} columns, and {{model}} takes up to {MAX_TABLE_COLUMNS} "
        "that vary. Select some, or use PULogisticRegression.",
    ),
    Rule(
        [DCCP_SOLVER, SPARSE],
        f'solver="dccp" takes only dense data in memory, not sparse input. {_USE_CCCP}',
    ),
    Rule(
        [DCCP_SOLVER, LARGE],
        'X of shape ({rows}, {width}) is too large for solver="dccp", whose limit is '
        f"{MAX_ROWS:,} rows and {MAX_ENTRIES:,} entries. {_USE_CCCP}",
    ),
    Rule(
        [MM_SOLVER, WIDE],
        f'solver="mm" factors a p x p matrix, and takes at most {_LIMIT}; X has '
        '{width:,} that vary. Use solver="cccp" or "lbfgs".',
    ),
    Rule(
        [LABEL_FEATURES, AUTO | L1, WIDE],
        f'With C="auto" or an L1 penalty, label_features takes up to {_LIMIT}, and X '
        "has {width:,} that vary. Select fewer. A numeric C with l1_ratio=0 fits them "
        "all, but gives no intervals.",
    ),
    Rule(
        [ROBUST, AUTO, WIDE],
        f'With C="auto", robust=True takes up to {_LIMIT}, and X has {{width:,}} that '
        "vary. Select fewer. A numeric C fits them all, but gives no intervals.",
    ),
    Rule(
        [NO_INTERCEPT, AUTO, WIDE],
        f'Above {_LIMIT}, C="auto" calibrates the probabilities through the intercept. '
        "Set fit_intercept=True, or a numeric C.",
    ),
]

# The message of the first that holds is the reason that a fit gives for having none.
NO_INTERVALS = [
    Rule(
        [CROSS_VALIDATED],
        "the penalty was chosen on the same rows, and shrinks the coefficients. Use "
        "PULogisticRegression with l1_ratio=0",
    ),
    Rule([], "{model} gives none", unless=LOGISTIC | SMOOTH),
    Rule(
        [L1],
        "an L1 penalty selects features and shrinks the rest. Use l1_ratio=0",
        unless=NO_PENALTY,
    ),
    Rule(
        [C_ESTIMATOR],
        "c came from another estimator, whose error is not known. Leave "
        "label_frequency as None, or give it as a number",
    ),
    Rule([NUMERIC_C, WIDE], f"{_TOO_WIDE}. Select fewer{{or_default}}"),
]
NO_COEFFICIENT_INTERVALS = [
    Rule([SMOOTH], "they belong to a basis"),
    Rule([AUTO, WIDE], _TOO_WIDE),
]
