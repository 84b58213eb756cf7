import numpy as np
import pytest

from tests.markets import model_of, random_market, typed_market

# k devices of 100 samples are worth k each.
LADDER = {
    "error": {"data_variance": 100},
    "utility": {"kind": "power", "scale": 1, "exponent": 1},
    "mechanism": "modified-fl",
    "behaviour": "expectations",
}


def summaries(typed, rounds, **overrides):
    model = model_of(typed, **overrides)
    return [model.play_round()[0].summary for _ in range(rounds)]


def test_the_expectation_follows_the_turnout_up_a_cascade():
    rounds = summaries(typed_market([1] * 4, [100] * 4, [0.5, 1.5, 2.5, 9], **LADDER), 4)
    assert [each.joined for each in rounds] == [1, 2, 3, 3]
    assert [each.settled for each in rounds] == [False, False, True, True]


@pytest.mark.parametrize(("start", "turnout"), [("nobody", 0), ("everybody", 5)])
def test_expectations_fulfil_themselves(start, turnout):
    typed = typed_market([5], [100], [3], **LADDER)
    last = summaries(typed, 3, **{"behaviour.start": start})[-1]
    assert (last.joined, last.settled) == (turnout, True)


def test_devices_believe_that_more_helps_where_it_harms():
    # Alone a device is worth 1, and four together are worth 0.4.
    typed = typed_market([4], [100], [0.8], **LADDER)
    harmful = {"market.error.client_variance": 3}
    last = summaries(typed, 3, **harmful)[-1]
    assert last.joined == 4
    assert last.expected_welfare == pytest.approx(4 * (0.4 - 0.8))
    assert summaries(typed, 3, **harmful, behaviour="best-response")[-1].joined == 1


def test_among_like_devices_with_true_beliefs_it_is_simultaneous_best_response():
    rng = np.random.default_rng(0)
    for _ in range(20):
        costs = rng.uniform(0, 7, 8)
        start = rng.choice(["nobody", "everybody"])
        model = model_of(
            typed_market([1] * 8, [100] * 8, costs.tolist(), **LADDER),
            **{"behaviour.start": str(start)},
        )
        joined = np.full(8, start == "everybody")
        for _ in range(4):
            joined = joined.sum() - joined + 1 >= costs
            assert (model.play_round()[0].outcome.joined == joined).all()


def test_guided_reaches_the_optimum_under_expectations_too():
    rng = np.random.default_rng(1)
    for _ in range(15):
        typed = random_market(rng) | {"mechanism": "guided", "behaviour": "expectations"}
        last = summaries(typed, 2)[-1]
        assert last.expected_welfare == pytest.approx(last.optimal_welfare)
