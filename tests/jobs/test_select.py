"""Choosing one set of rows."""

import numpy as np
import pytest

import varibatch
from tests.support import reference
from tests.support.data import GREEDY_METHODS, gaussian
from tests.support.jobs import corpus

KERNEL = {"kernel": "rbf", "bandwidth": 4, "label_weight": 0.5}
METHODS = ("coverage", *GREEDY_METHODS)
greedy_methods = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def small(client):
    return corpus(60).upload(client)


@pytest.fixture(scope="module")
def gram(small):
    return reference.kernel_matrix(small.features, small.labels, **KERNEL)


@pytest.fixture(scope="module")
def select(client, small):
    return lambda count, **options: client.select(small.name, count, **KERNEL | options).tolist()


@greedy_methods
def test_the_rows_are_the_textbook_s_in_its_order(select, gram, method):
    assert select(10, method=method) == reference.greedy(method, gram, 10)
    for other in set(METHODS) - {method}:
        assert select(10, method=other) != reference.greedy(method, gram, 10)


def test_the_default_is_coverage_and_the_result_an_array(client, small, select):
    chosen = client.select(small.name, 5, **KERNEL)
    assert (chosen.dtype, chosen.tolist()) == (np.int64, select(5, method="coverage"))


@greedy_methods
def test_it_goes_on_from_any_rows(select, gram, method):
    given = [41, 3, 17]
    expected = reference.greedy(method, gram, 6, given)
    assert select(6, method=method, given=given) == expected != select(6, method=method)
    assert select(6, method=method, given=np.isin(np.arange(60), given)) == expected


@greedy_methods
@pytest.mark.parametrize(
    "options", [{}, {"rows": range(300, 2900), "distinct": "question"}], ids=str
)
def test_going_on_equals_one_longer_run(client, method, options):
    name, chosen = corpus(3000).upload(client).name, []
    for count in 1, 14, 25:
        chosen += client.select(name, count, method=method, given=chosen, **options).tolist()
    assert chosen == client.select(name, 40, method=method, **options).tolist()


@greedy_methods
def test_a_split_is_both_the_candidates_and_the_target(select, gram, method):
    rows = np.arange(1, 60, 2)
    expected = rows[reference.greedy(method, gram[np.ix_(rows, rows)], 8)]
    assert select(8, method=method, rows=rows) == expected.tolist()


def test_given_rows_may_lie_outside_the_split(select, gram):
    given, target = [0, 1, 2], 1.0 * (np.arange(60) >= 20)

    def cost(row):
        return reference.squared_mmd(gram, [*given, row], target=target)

    assert select(1, method="herding", rows=range(20, 60), given=given) == [
        min(range(20, 60), key=cost)
    ]


@greedy_methods
def test_values_are_distinct_from_those_of_the_given_rows_too(select, small, gram, method):
    question, given = small["question"], [5, 9]

    def allowed(chosen, row):
        return question[row] not in question[chosen]

    expected = reference.greedy(method, gram, 15, given, allowed)
    assert select(15, method=method, given=given, distinct="question") == expected
    assert select(15, method=method, given=given) != expected


def test_a_target_moves_the_choice(select, small):
    labels = small.labels
    balanced = select(12, method="herding", target="balanced", label_weight=1)
    assert np.bincount(labels[balanced]).tolist() == [4, 4, 4]
    assert set(labels[select(5, target=1.0 * (labels == 2))]) == {2}


@greedy_methods
def test_every_row_that_is_left_can_be_chosen(select, method):
    assert sorted(select(50, method=method, given=range(10))) == list(range(10, 60))


def test_no_given_rows_may_be_written_in_any_way(select):
    for nothing in [], (), set(), range(0), np.empty(0), np.zeros(60, bool):
        assert select(4, given=nothing) == select(4)


def test_rows_beyond_the_kernel_s_rank_come_with_a_warning(client, upload):
    with pytest.warns(UserWarning, match="the last 7 rows"):
        chosen = client.select(upload(gaussian(50, 3)), 10, method="dpp_map", kernel="linear")
    assert len(set(chosen)) == 10


@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [
        (5, {"method": "uniform"}, "uniform"),
        (5, {"method": "kdpp"}, "kdpp"),
        (5, {"given": [60]}, "given.*60"),
        (5, {"given": [-1]}, "given.*-1"),
        (5, {"given": [4, 4]}, "given.*twice"),
        (5, {"given": [0.5]}, "given"),
        (5, {"given": np.ones(59, bool)}, "given.*59"),
        (0, {}, "0"),
        (61, {}, "61"),
        (51, {"given": range(10)}, "51"),
        (21, {"distinct": "question"}, "question"),
        (5, {"mix_by": "source"}, "mix_by"),
        (5, {"length": "length"}, "length"),
        (4, {"micro_batches": 2}, "micro_batches"),
        (5, {"weights": "quadrature"}, "weights"),
        (5, {"pool": 2}, "pool"),
    ],
    ids=str,
)
def test_a_refusal_names_its_cause(select, count, options, cause):
    with pytest.raises(varibatch.InvalidArgumentError, match=cause):
        select(count, **options)
