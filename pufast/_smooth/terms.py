"""The additive part of the basis: one to three terms for each column of X."""

from collections.abc import Collection

import numpy as np

from pufast._design.source import RowSource
from pufast._design.view import GAP, Basis, Term
from pufast._smooth.curves import fit_curve, limit_waves
from pufast._smooth.levels import fit_contrasts, fit_levels, tally_levels
from pufast._smooth.sample import Sample

_MOST_CONTRASTS = 20  # of one labelling column


def additive_basis(
    source: RowSource,
    sample: Sample,
    categorical: Collection[int],
    labelling: Collection[int],
) -> Basis:
    """Labelling columns get straight lines and plain contrasts, which can be quoted."""
    X, weight = sample.X, sample.weight
    numeric = (j for j in range(X.shape[1]) if j not in categorical)
    curves = [curve for j in numeric if (curve := fit_curve(j, X[:, j], weight))]
    terms = limit_waves([curve for curve in curves if curve.column not in labelling])
    terms += [c._replace(fill=c.fill[:1]) for c in curves if c.column in labelling]

    tallies = tally_levels(source, sorted(categorical))
    terms += fit_levels({j: tallies[j] for j in tallies if j not in labelling})
    of_labels = (j for j in tallies if j in labelling)
    terms += filter(
        None, (fit_contrasts(j, tallies[j], _MOST_CONTRASTS) for j in of_labels)
    )

    gaps = np.isnan(X)
    terms += [Term(GAP, int(j)) for j in np.flatnonzero(gaps.any(0) & ~gaps.all(0))]
    if all(term.column in labelling for term in terms):  # a basis cannot be empty
        terms.append(Term(GAP, min(set(range(X.shape[1])) - set(labelling))))
    return Basis(tuple(sorted(terms, key=lambda term: term.column)), leave_out=True)
