import json

import numpy as np
import pytest

from mechanisms import Action
from mechanisms.builtin.semts import TypedMarket
from tests.markets import first_round, typed_market


@pytest.fixture(params=range(12))
def golden(request, shared):
    return json.loads((shared / "golden/market.json").read_text())[request.param]


def market_of(golden):
    return typed_market(
        golden["counts"],
        golden["samples"],
        golden["costs"],
        error={key: golden[key] for key in ("data_variance", "client_variance")},
        utility={key: golden[key] for key in ("scale", "exponent")},
    )


@pytest.mark.parametrize(("trading", "key"), [(True, "optimum_mts"), (False, "optimum_fl")])
def test_the_optima(golden, trading, key):
    entry = first_round(market_of(golden), mechanism="guided", **{"market.trading": trading})
    group = np.repeat(np.arange(len(golden["counts"])), golden["counts"])
    joined = np.bincount(group, entry.game.optimum.joined)
    assert joined.tolist() == golden[key]["joined"]
    assert entry.summary.optimal_welfare == pytest.approx(golden[key]["welfare"], rel=1e-12)


def test_semts_errors_thetas_prices_and_rewards(golden):
    game = first_round(market_of(golden)).game
    group = np.repeat(np.arange(len(golden["counts"])), golden["counts"])
    rank = np.concatenate([np.arange(count) for count in golden["counts"]])
    for state in golden["states"]:
        joined = rank < np.array(state["joined"])[group]
        totals = game.totals(joined)
        assert game.seen.worth.curve(totals[:2]) == pytest.approx(state["error"], rel=1e-12)
        if state["theta"] is not None:
            market = TypedMarket.of(game.seen)
            cost_share = game.costs[joined].sum() / len(joined)
            own = market.worth(totals[None, :2])
            theta = market.blend(totals[None, 2:], totals[None, :2], own) - cost_share
            assert theta == pytest.approx([state["theta"]], rel=1e-9)
        rewards, prices = game.posting.payments(np.where(joined, Action.JOIN, Action.BUY))
        expected = np.array(state["semts_rewards"])[group]
        assert rewards[joined] == pytest.approx(expected[joined], rel=1e-9, abs=1e-9)
        assert prices[~joined] == pytest.approx(state["semts_price"], rel=1e-9, abs=1e-9)
