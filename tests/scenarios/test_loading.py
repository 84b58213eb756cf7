import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm import Scenario
from abm.settings.checks import checked
from scenarios import InputError, load, run
from scenarios.files.catalogue import bundled
from scenarios.files.document import Document
from scenarios.files.loading import parse_overrides, scenario_of

CLEAN = """\
rounds: 3
devices:
  - name: small
    count: 10
    samples: 50
    cost: {min: 1, max: 2}
market:
  budget: 5
mechanism: auction
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="scenario.yaml", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget", "bugdet", "line 8: market.bugdet: unknown key; did you mean 'budget'?"),
        (
            "samples",
            "Samples",
            "line 5: devices.small.Samples: unknown key; did you mean 'samples'?",
        ),
        ("max", "maxi", "line 6: devices.small.cost.maxi: unknown key; did you mean 'max'?"),
        (
            "rounds: 3",
            "rounds: 3\nrounds: 4",
            "line 2: rounds: repeated key; it first stands on line 1",
        ),
        (
            "count: 10",
            "count: -1",
            "line 4: devices.small.count: expected greater than or equal to 0",
        ),
        ("count: 10", "count: 1.5", "line 4: devices.small.count: expected a whole number"),
        ("count: 10", "count: true", "line 4: devices.small.count: expected a number"),
        (
            "count: 10",
            "count: 1e12",
            "line 4: devices.small.count: expected less than or equal to 10000000",
        ),
        ("count: 10", "count: 0", "line 2: devices: expected 1 to 10,000,000 devices, not 0"),
        ("count: 10", "share: 1", "line 4: devices.small.share: needs network.devices_per_edge"),
        ("budget: 5", "budget: .nan", "line 8: market.budget: expected a finite number"),
        (
            "budget: 5",
            "budget: 2,5",
            "line 8: market.budget: expected a number, and found '2,5'; write",
        ),
        (
            "min: 1",
            "min: 0,5",
            "line 6: devices.small.cost.5: found the number 5 where a key should be",
        ),
        ("min: 1", "min: 3", "line 6: devices.small.cost: min (3) is above max (2)"),
        (
            "min: 1",
            "min: -1",
            "line 6: devices.small.cost.min: expected greater than or equal to 0",
        ),
        ("min: 1", "min: 0", "line 2: devices: mechanism auction needs a positive cost"),
        ("budget: 5", "cap: 5", "line 7: market.budget: mechanism auction needs a budget"),
        (
            "budget: 5",
            "work: Whole",
            "line 8: market.work: unknown value 'Whole'; did you mean 'whole'?",
        ),
        ("budget: 5", "utility: power", "line 7: market.error: a utility needs an error"),
        ("rounds: 3", "rounds:\N{NO-BREAK SPACE}3", "no-break spaces"),
        ("  budget", "\tbudget", "line 8: found a tab"),
        ("    samples: 50\n", "", "line 3: devices.small.samples: is required"),
        (
            "auction",
            "aution",
            "line 9: mechanism: unknown mechanism 'aution'; did you mean 'auction'?",
        ),
        (
            "auction",
            "{kind: fl-imp, targte: 1}",
            "line 9: mechanism.targte: unknown key; did you mean 'target'?",
        ),
        ("auction", "semts", "line 7: market.utility: mechanism semts needs a utility"),
        ("mechanism: auction", "", "mechanism: is required"),
        (
            "rounds: 3",
            "learning: {model: {kind: mlp, hiden: [3]}}",
            "line 1: learning.model.hiden: unknown key; did you mean 'hidden'?",
        ),
        (
            "rounds: 3",
            "learning: {dataset: minst}",
            "line 1: learning.dataset: unknown dataset 'minst'; did you mean 'mnist'?",
        ),
        (
            "rounds: 3",
            "learning: {dataset: {kind: mnist, path: nowhere}}",
            "line 1: learning.dataset.path: ",
        ),
        (
            "rounds: 3",
            "goal: {test_accuracy: 85}",
            "line 1: goal.test_accuracy: expected less than or equal to 1",
        ),
        (
            "rounds: 3",
            "behaviour: {start: optimum}",
            "market.utility: behaviour.start: optimum needs a utility",
        ),
    ],
)
def test_a_fault_is_named_with_its_file_line_and_key(write, old, new, message):
    path = write(CLEAN.replace(old, new))
    with pytest.raises(InputError) as caught:
        load(path)
    assert str(caught.value).startswith(str(path))
    assert message in str(caught.value)


def test_validity_is_that_of_the_largest_population(write):
    network = {"edge_stations": 2, "devices_per_edge": {"min": 1, "max": 20}}
    overrides = {
        "network": network,
        "devices": [{"share": 1, "samples": 50, "cost": 1}],
        "learning": {},
    }
    for seed in range(3):
        with pytest.raises(InputError, match="2,000"):
            load(write(CLEAN), overrides | {"seed": seed})


def test_a_utility_that_swamps_the_costs_is_refused_until_there_is_a_floor():
    with pytest.raises(InputError, match=r"market\.error\.floor: .* float64"):
        load("semts", {"devices.large.count": 175})
    assert load("semts", {"devices.large.count": 175, "market.error.floor": 1}).market.error.floor


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("market.work", "divisible", "market.work: mechanism semts needs work: whole"),
        ("market.trading", False, "market.trading: mechanism semts needs trading: true"),
        ("devices.small.valuation", 2, "the same positive valuation"),
        ("devices.smal.count", 2, "devices.smal: no entry has this name; did you mean 'small'?"),
        ("rounds.x", 2, "as overridden: rounds.x: rounds is 5, which has no keys"),
        ("rounds", 0, "as overridden: rounds: expected greater than or equal to 1"),
    ],
)
def test_a_bad_override_is_named(key, value, message):
    with pytest.raises(InputError) as caught:
        load("semts", {key: value})
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        ("# Café\n---\n" + CLEAN.replace("\n", "  \n\n"), "utf-8"),
        (CLEAN.replace("budget: 5", "budget: 5e0").replace("count: 10", "count: 010"), "utf-8"),
        (CLEAN.replace("name: small", "<<: {name: small, count: 3}"), "utf-8"),
    ],
)
def test_a_file_as_really_saved_gives_the_clean_scenario(write, text, encoding):
    assert load(write(text, "mes données/é 1.yaml", encoding)) == load(write(CLEAN))


def test_another_encoding_is_named(write):
    with pytest.raises(InputError, match="UTF-8"):
        load(write("# Café\n" + CLEAN, encoding="cp1252"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper than 50"),
        ("a: &a [*a]", "nested deeper than 50"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "aliases",
        ),
        ("#" * 2**21, "larger than the limit"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("", "expected settings"),
    ],
    ids=["deep", "circular", "aliases", "large", "python", "empty"],
)
def test_limits(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write(text))


def test_paths_start_from_the_file_and_in_overrides_from_here(write, tmp_path, monkeypatch):
    for folder, rows in (("there", "a\nb\n"), (".", "c\n")):
        write(f"device\n{rows}", f"{folder}/fleet.csv")
    text = "devices: {file: fleet.csv, samples: 5, cost: 1}\nmarket: {budget: 1}\nmechanism: random"
    path = write(text, "there/scenario.yaml")
    monkeypatch.chdir(tmp_path)
    assert load(path).devices.file == tmp_path / "there/fleet.csv"
    assert load(path, {"devices.file": "fleet.csv"}).devices.file == tmp_path / "fleet.csv"


@pytest.mark.parametrize("loaded_first", [False, True])
def test_overrides_go_by_name_and_keep_the_settings_of_the_same_kind(write, loaded_first):
    source = write(CLEAN.replace("auction", "{kind: fl-imp, target: 0.25}"))
    texts = ["mechanism=fl-imp", "devices.small.count=3", "learning.learning_rate=1e-3"]
    overrides = parse_overrides([*texts, "learning.model=mlp", "learning.model.hidden=[4, 2]"])
    scenario = load(load(source) if loaded_first else source, overrides)
    assert (scenario.mechanism.target, scenario.devices[0].count) == (0.25, 3)
    assert (scenario.learning.learning_rate, scenario.learning.model.hidden) == (0.001, (4, 2))
    assert load(scenario, {"mechanism": "greedy"}).mechanism.kind == "greedy"


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_survives_being_written_out(name):
    scenario = load(name)
    assert checked(scenario.model_dump(mode="json")) == scenario
    assert pickle.loads(pickle.dumps(scenario)) == scenario


SCRAPS = st.sampled_from(
    [*":-[]{},&*!|>'\"#%@ \t\n0", "null", "<<", "kind", "1e400", ".inf", "!!set "]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 4), SCRAPS), max_size=4))
def test_damaged_text_is_read_or_refused(edits):
    text = CLEAN
    for at, cut, scrap in edits:
        text = text[:at] + scrap + text[at + cut :]
    try:
        verdict = scenario_of(Document.parse(text, "fuzzed"))
    except InputError as error:
        verdict = str(error)
    assert isinstance(verdict, Scenario) or verdict.startswith("fuzzed")


def test_a_kind_that_was_left_out_is_still_the_parts_own():
    document = load("semts").model_dump(mode="json")
    document["behaviour"], document["market"]["error"] = (
        {"markup": 0.25, "ties": "stay"},
        {"floor": 1},
    )
    same = load(document, {"behaviour": "best-response", "market.error": "analytic"})
    assert (same.behaviour.markup, same.behaviour.ties, same.market.error.floor) == (
        0.25,
        "stay",
        1,
    )


def test_another_behaviour_keeps_the_start_and_the_markups():
    behaviour = load(load("semts", {"behaviour.markup": 0.5}), {"behaviour": "logit"}).behaviour
    assert (behaviour.kind, behaviour.start, behaviour.markup) == ("logit", "optimum", 0.5)


def groups(*traits, count):
    return [{"name": f"g{i}", "count": count, "samples": 50} | own for i, own in enumerate(traits)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"devices": groups(*[{"cost": {"min": 1, "max": 2}}] * 2, count=600)}, "1,000 types"),
        ({"devices": groups({}, {"valuation": {"min": 1, "max": 9}}, count=1)}, "same positive"),
        (
            {
                "devices": [
                    *groups(*[{"samples": {"min": 50, "max": 99}}] * 2, count=10),
                    {"count": 1, "samples": 10, "valuation": 2},
                ],
                "mechanism": "guided",
                "market.trading": False,
            },
            "exact optimum",
        ),
        (
            {
                "devices": groups({"samples": 120, "cost": {"min": 0.5, "max": 100}}, count=60),
                "market.cost_per_sample": 0,
            },
            "float64",
        ),
        ({"devices.small.label_noise": 0.3}, "label_noise: needs `noisy`"),
        ({"devices": {"count": 3, "samples": 5}}, "a list of groups"),
        ({"devices.0.count": -1}, "as overridden: devices.small.count"),
    ],
)
def test_faults_that_hide_in_ranges_and_groups(overrides, message):
    with pytest.raises(InputError, match=message):
        load("semts", overrides)


def test_a_run_is_not_repeated_on_a_file_that_has_changed(write, tmp_path):
    fleet = write("device,cost\na,1\n", "fleet.csv")
    run(load(write(CLEAN), {"devices": {"file": fleet, "samples": 5}}), tmp_path / "out")
    assert load(tmp_path / "out/run.json").devices.file == fleet
    write("device,cost\na,1.5\n", "fleet.csv")
    with pytest.raises(InputError, match=r"fleet\.csv has changed"):
        load(tmp_path / "out/run.json")


def test_a_fault_in_a_bundled_scenario_names_it_as_the_user_did():
    with pytest.raises(InputError, match=r"^quickstart, as overridden: rounds"):
        load("quickstart", {"rounds": -1})
