"""The bundled arena."""

import pytest

from abm.settings.families import MECHANISMS
from scenarios import InputError, load
from scenarios.sweeps.grid import plan


@pytest.mark.parametrize(
    ("league", "scenario"), [("arena-accuracy", "arena"), ("arena-welfare", "arena-whole")]
)
def test_a_league_has_every_mechanism_that_can_play_in_it(league, scenario):
    axes = plan(league).axes
    assert axes["case"] == ["calm", "volatile", "strategic"]
    for absent in MECHANISMS.builtin.keys() - set(axes["mechanism"]):
        with pytest.raises(InputError, match="needs"):
            load(scenario, {"mechanism": absent})
