"""Fits on a real cluster: two worker processes, on the loopback interface."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from pufast import JointClassifier, PULogisticRegression
from pufast.datasets import make_pu_classification

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

SIZES = (30_000, 0, 3, 24_997, 20_000, 0, 25_000)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def data():
    """Large enough to start from a subsample; the first rows are all unlabeled."""
    X, s, _ = make_pu_classification(sum(SIZES), 8, random_state=0)
    order = np.argsort(s, kind="stable")
    return X[order], s[order]


def on_disk(X, folder):
    parts = []
    for k, part in enumerate(np.split(X, np.cumsum(SIZES)[:-1])):
        np.save(folder / f"{k}.npy", part)
        load = dask.delayed(np.load)(folder / f"{k}.npy")
        parts.append(da.from_delayed(load, part.shape, part.dtype))
    return da.concatenate(parts)


def assert_same_fit(found, expected):
    assert found.converged_
    for name in "coef_", "intercept_", "label_frequency_", "risk_":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-4)


def traffic(client):
    """Bytes that the workers have taken from each other."""
    return sum(
        client.run(
            lambda dask_worker: dask_worker.transfer_outgoing_bytes_total
        ).values()
    )


@pytest.mark.parametrize(
    "model",
    [
        PULogisticRegression(),
        JointClassifier("mm", label_frequency=0.5, tol=1e-4),
    ],
    ids=str,
)
def test_the_fit_is_that_in_memory_and_rows_stay_put(model, client, data, tmp_path):
    X, s = data
    lazy = on_disk(X, tmp_path)
    before = traffic(client)
    with distributed.get_task_stream(client) as stream:
        found = clone(model).fit(lazy, s)
    assert len({task["worker"] for task in stream.data}) == 2
    results = [t["nbytes"] for t in stream.data if "pufast-round" in str(t["key"])]
    assert 0 < max(results) < 10_000
    assert traffic(client) - before < X.nbytes  # in dozens of rounds
    assert_same_fit(found, clone(model).fit(X, s))
    assert_allclose(found.predict_proba(lazy).compute(), found.predict_proba(X))


@pytest.mark.parametrize("frame", [False, True])
def test_persisted_input(frame, client, data):
    X, s = data[0][::20], data[1][::20]
    rows, labels = da.from_array(X, (2000, -1)), da.from_array(s, 1500)
    if frame:
        rows, labels = dd.from_dask_array(rows), dd.from_dask_array(labels)
    rows, labels = client.persist([rows, labels])
    model = PULogisticRegression(C=1.0, label_frequency=0.5)
    found = clone(model).fit(rows, labels, labels + 1)
    assert_same_fit(found, model.fit(X, s, s + 1))
    assert found.score(rows, labels) == pytest.approx(model.score(X, s))


def test_a_frame_and_a_gap_in_it(client, data):
    X, s = data
    frame = pd.DataFrame(X[::10], columns=list("abcdefgh")).assign(s=s[::10])
    lazy, model = dd.from_pandas(frame, 3), PULogisticRegression(C=1.0)
    found = clone(model).fit(lazy.drop(columns="s"), lazy.s)
    assert_same_fit(found, model.fit(frame.drop(columns="s"), frame.s))
    frame.loc[5000, "d"] = np.nan
    with pytest.raises(ValueError, match="Column 'd' of X contains NaN"):
        model.fit(dd.from_pandas(frame.drop(columns="s"), 3), frame.s)


def test_a_worker_is_lost_during_the_fit(client, data):
    X, s = data
    lazy = da.from_array(X, (SIZES, -1))
    model, weight = PULogisticRegression(C=1.0), np.linspace(1, 2, len(s))
    undisturbed = clone(model).fit(lazy, s, weight)
    workers, rounds = set(client.nthreads()), []

    def get(*args, **kwargs):
        rounds.append(None)
        if len(rounds) == 6:  # while the workers hold rows, labels and the subsample
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert held[victim]
            client.restart_workers([victim])
        return client.get(*args, **kwargs)

    compute = dask.compute
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dask, "compute", partial(compute, scheduler=get))
        found = clone(model).fit(lazy, s, weight)
    assert len(workers - set(client.nthreads())) == 1
    assert np.array_equal(found.coef_, undisturbed.coef_)
    assert_same_fit(found, model.fit(X, s, weight))
