import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scenarios.statistics import default_metric, least_budget, mean_interval, rank, summarise


def runs_of(metric="test_accuracy", **values):
    rows = [
        {"mechanism": name, "task": "main", "seed": seed, metric: value}
        for name, column in values.items()
        for seed, value in enumerate(column)
    ]
    return pd.DataFrame(rows)


def ranked(runs, metric="test_accuracy", **options):
    return rank(runs, metric, **options).set_index("mechanism")


def test_the_interval_is_students_and_skips_nulls():
    values = [3.0, 4.5, 1.25, 9.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval([*values, np.nan]) == pytest.approx((4.4375, *expected, 4))


def test_one_seed_gives_no_interval():
    assert mean_interval([2.0]) == pytest.approx((2, np.nan, np.nan, 1), nan_ok=True)
    assert summarise(runs_of(a=[1.0]), ["mechanism"], ["test_accuracy"]).low.isna().all()
    table = ranked(runs_of(a=[1.0], b=[0.5]))
    assert (table.verdict["b"], table.difference["b"]) == ("too few seeds", -0.5)
    assert table.difference_low.isna().all()


def test_a_summary_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": rng.choice(["z", "a", None], 60), "x": rng.normal(size=60)})
    table["goal_reached"] = rng.random(60) < 0.7
    table.loc[::7, "x"] = np.nan
    summary = summarise(table, ["key"], ["x", "goal_reached"])
    assert summary.key.fillna("").tolist()[::2] == table.key.fillna("").unique().tolist()
    for row in summary.fillna({"key": ""}).itertuples():
        values = table.loc[table.key.fillna("") == row.key, row.metric].dropna().astype(float)
        if row.metric == "x":
            interval = stats.ttest_1samp(values, 0).confidence_interval()
        else:
            interval = stats.binomtest(int(values.sum()), len(values)).proportion_ci()
        expected = (values.mean(), *interval, *np.percentile(values, [5, 95]), len(values))
        assert row[3:] == pytest.approx(expected)


@pytest.mark.parametrize(("baseline", "family"), [(None, 6), ("a", 3)])
def test_differences_are_paired_and_corrected(baseline, family):
    rng = np.random.default_rng(1)
    world = rng.normal(0, 10, 8)
    shifts = {"c": -1, "a": 1, "b": 0.99, "d": -3}
    values = {name: world + shift + rng.normal(0, 0.1, 8) for name, shift in shifts.items()}
    values["b"] += values["a"].mean() - values["b"].mean() - 0.01
    table = ranked(runs_of(**values).sample(frac=1, random_state=0), baseline=baseline)
    assert table.index.tolist() == ["a", "b", "c", "d"]
    assert table.verdict.tolist()[1:] == ["no clear difference", "worse", "worse"]
    for name in "bcd":
        test = stats.ttest_rel(values[name], values["a"])
        row = table.loc[name]
        assert row.p_value == pytest.approx(min(1, family * test.pvalue))
        interval = test.confidence_interval(1 - 0.05 / family)
        assert (row.difference_low, row.difference_high) == pytest.approx(interval)


def test_equal_mechanisms_are_seldom_told_apart():
    rng = np.random.default_rng(2)
    index = pd.MultiIndex.from_product(
        [range(200), list("abcdef"), range(5)], names=["task", "mechanism", "seed"]
    )
    runs = pd.DataFrame({"x": rng.normal(size=len(index))}, index).reset_index()
    table = rank(runs, "x")
    assert table[table.verdict == "worse"].task.nunique() <= 0.05 * 200
    assert table.groupby("task")["rank"].apply(list).map(list(range(1, 7)).__eq__).all()


def test_a_lower_loss_is_better():
    runs = runs_of("test_loss", high=[2, 3.1, 4], low=[1, 2, 3.1])
    table = ranked(runs, "test_loss", baseline="high")
    assert table.verdict.to_dict() == {"low": "better", "high": "baseline"}
    assert table.difference_low["low"] < table.difference["low"] < table.difference_high["low"] < 0


def test_differences_without_a_spread():
    table = ranked(runs_of(a=[0.3, 0.3], same=[0.1 + 0.2] * 2, less=[0.2, 0.2]), baseline="a")
    assert table["rank"].to_dict() == {"a": 1, "same": 1, "less": 3}
    assert table.verdict.tolist() == ["baseline", "no clear difference", "worse"]
    # Where seeds matter, the same gap twice may be chance, and eight times is not.
    assert ranked(runs_of(a=[5, 7], b=[4, 6])).verdict["b"] == "no clear difference"
    table = ranked(runs_of(a=range(1, 9), b=range(8)))
    assert (table.verdict["b"], table.p_value["b"]) == ("worse", pytest.approx(2 / 2**8))


def test_a_run_that_failed_on_a_hard_seed_gives_no_advantage():
    table = ranked(runs_of(lucky=[np.nan, 0.8, 0.82], good=[0.1, 0.9, 0.91], none=[np.nan] * 3))
    assert table.index.tolist() == ["good", "lucky", "none"]
    assert (table["count"]["lucky"], table.pairs["lucky"]) == (2, 2)
    assert table.difference["lucky"] == pytest.approx(-0.095)
    assert table.verdict["none"] == "no value"
    assert pd.isna(table["rank"]["none"])


def test_one_entrants_failures_do_not_reorder_the_others():
    table = ranked(runs_of(flaky=[1, np.nan, np.nan], b=[5, 4, 4], a=[4, 9, 9]))
    assert table.index.tolist()[0] == "a"
    assert table["rank"]["flaky"] == 3


def test_missing_the_goal_is_worse_than_reaching_it_late():
    runs = runs_of("rounds_to_goal", rare=[1] + [np.nan] * 11, sure=range(5, 17))
    runs["goal_reached"] = runs.rounds_to_goal.notna()
    expected = stats.binomtest(1, 12).pvalue
    table = ranked(runs, "rounds_to_goal")
    assert table.verdict.to_dict() == {"sure": "leader", "rare": "worse"}
    assert table.p_value["rare"] == pytest.approx(expected)
    assert ranked(runs, "goal_reached").p_value["rare"] == pytest.approx(2 / 2**11)


def test_runs_of_different_cells_are_never_pooled():
    twice = pd.concat([runs_of(a=[1, 2], b=[2, 3])] * 2).assign(goal_reached=True, budget=1)
    with pytest.raises(ValueError, match="within"):
        rank(twice, "test_accuracy")
    with pytest.raises(ValueError, match="within"):
        least_budget(twice, "budget")


def test_the_least_budget_counts_a_failed_run_as_a_miss():
    hits = {30: [True] * 10, 10: [True] * 8 + [None] * 2, 20: [True] * 9 + [False]}
    rows = [
        {"task": task, "market.budget": budget, "seed": seed, "goal_reached": hit and task == "a"}
        for task in "ab"
        for budget, column in hits.items()
        for seed, hit in enumerate(column)
    ]
    a, b = least_budget(pd.DataFrame(rows)).itertuples()
    assert (a.budget, a.reached, a.runs) == (20, 9, 10)
    assert (a.low, a.high) == pytest.approx(stats.binomtest(9, 10).proportion_ci())
    assert np.isnan(b.budget)


def test_the_default_metric_is_the_first_that_applies():
    runs = pd.DataFrame({"expected_welfare": [np.nan], "test_accuracy": np.nan, "test_loss": 1})
    assert default_metric(runs) == "test_loss"
    assert default_metric(runs.assign(test_loss=np.nan)) == "steps_delivered"
    assert default_metric(runs.assign(expected_welfare=0)) == "expected_welfare"
