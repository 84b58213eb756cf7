import html
import re
from base64 import b64decode

import pandas as pd
import pytest

from abm.settings.checks import checked
from scenarios import InputError, plots, report, run, sweep
from scenarios.formatting.numbers import amounts
from scenarios.reporting.contents import curves_of
from scenarios.reporting.formats import as_csv, latex_text
from scenarios.reporting.grids import Panels
from scenarios.reporting.of_run import run_contents
from scenarios.reporting.of_sweep import sweep_contents

NAME = r"=<script>$\x$ & 5%"
WORLD = {
    "rounds": 3,
    "goal": {"steps_delivered": 4},
    "devices": [{"name": NAME, "count": 10, "samples": 9, "cost": 1}],
    "network": {"edge_stations": 2},
    "capacity": {"fluctuation": 0.2},
    "market": {"budget": 2},
    "mechanism": "random",
}
FAILING = """
from mechanisms import Mechanism

class Broken(Mechanism):
    def terms(self, seen, state):
        raise ValueError("<b>no</b>")
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Two mechanisms that work and one that fails, at two budgets, in two cases."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "mine.py").write_text(FAILING)
    grid = {
        "scenario": checked(WORLD),
        "vary": {
            "mechanism": [f"{folder}/mine.py:Broken", "random", "greedy"],
            "market.budget": [2, 8],
        },
        "cases": {"calm": {}, NAME: {"capacity.fluctuation": 0.5}},
        "seeds": 3,
    }
    return sweep(grid, folder / "out", workers=1)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built, but not laid out and encoded, which is most of a report's time."""
    monkeypatch.setattr(plots, "exported", lambda whole: {"png": b"png", "pdf": b"pdf"})


@pytest.mark.parametrize(
    ("clock", "against", "drawn"),
    [([2, 4, 2, 4], "round", False), ([2, 4, 2, 4], "time", True), ([2, 4, 3, 6], "round", True)],
)
def test_a_curve_against_time_needs_rounds_that_differ_or_a_request(clock, against, drawn):
    rounds = pd.DataFrame({"round": [1, 2, 1, 2], "clock_seconds": clock, "total_paid": 1})
    curves = curves_of(rounds.assign(test_accuracy=0.5), [], against)
    assert ("time-curves" in [curve.name for curve in curves]) == drawn


def test_a_sweep_s_report(swept):
    page = report(swept.folder)
    text, out = page.read_text("utf-8"), page.parent
    figures = {"metric", "goal", "heat-map", "curves", "cost", "who-joined", "money-curves"}
    for suffix, start in ((".png", b"\x89PNG"), (".pdf", b"%PDF")):
        assert {f.stem for f in out.glob(f"*{suffix}") if f.read_bytes()[:4] == start} == figures
    assert len(re.findall(r'src="data:image/png', text)) == text.count("src=") == len(figures)
    links = dict(re.findall(r'<a download="(.*?)" href="data:.*?;base64,(.*?)"', text))
    assert len(links) == text.count("href=") == len([*out.glob("*.[pct][dse][fvx]")])
    assert all(b64decode(data) == (out / name).read_bytes() for name, data in links.items())
    assert "12 of the 36 runs failed" in text
    assert html.escape(NAME) in text
    assert not re.search("<script|<b>", text)
    assert r"=\ensuremath{<}script\ensuremath{>}\${\textbackslash}x\$ \& 5\%" in (
        out / "ranking.tex"
    ).read_text("utf-8")

    ranking = pd.read_csv(out / "ranking.csv").set_index(["case", "mechanism", "market.budget"])
    cell = swept.rounds.query("case == @NAME and mechanism == 'greedy' and `market.budget` == 8")
    mean = ranking.loc[(f"'{NAME}", "greedy", 8), "mean"]
    assert mean == pytest.approx(cell["steps_delivered"].sum() / 3)
    # Two jobs give at most four steps, and hardly ever that; eight always give more.
    budgets = pd.read_csv(out / "least-budget.csv").query("case == 'calm'")
    assert budgets["budget"].fillna(0).tolist() == [0, 8, 8]


def test_the_options_choose_the_axis_the_metric_and_the_colours(swept):
    [section] = sweep_contents(swept, "market.budget", "joined", "case").sections
    whole = section.figures[0].draw()
    assert [ax.get_title() for ax in whole.axes[1:]] == ["random", "greedy"]
    assert [line.get_xydata().tolist() for line in whole.axes[1].lines] == [[[2, 2], [8, 8]]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "market.budgt"}, "did you mean 'market.budget'"),
        ({"y": "joind"}, "did you mean 'joined'"),
        ({"y": "worst_tenth_accuracy"}, "It needs: .*learning.device_scores: true"),
        ({"y": "pay_contribution_correlation"}, "It needs: .*learning.contribution"),
        ({"against": "mony"}, "did you mean 'money'"),
        ({"y": "test_accuracy"}, "no run of this sweep has a value for test_accuracy"),
    ],
)
def test_bad_options_write_nothing(swept, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        report(swept.folder, out=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_curves_are_drawn_against_the_chosen_axis(swept):
    [section] = sweep_contents(swept, None, "steps_delivered", None, "money").sections
    figures = {figure.name: figure for figure in section.figures}
    assert "money-curves" not in figures  # It would be the same.
    paid = figures["curves"].draw().axes[1].lines[0].get_xdata()
    assert paid.tolist() == [8, 16, 24]


def test_display_names_reach_the_tables_and_not_the_data(tmp_path, undrawn):
    grid = {"scenario": checked(WORLD), "vary": {"mechanism": ["fl-imp", "random"]}, "seeds": 1}
    sweep(grid, tmp_path, workers=1)
    with pytest.raises(InputError, match="did you mean 'random'"):
        report(tmp_path, names={"randm": "Lots"})
    out = report(tmp_path, names={"random": "Lots"}).parent
    assert set(re.findall("^(FL-IMP|Lots) &", (out / "ranking.tex").read_text(), re.M)) == {
        "FL-IMP",
        "Lots",
    }
    assert set(pd.read_csv(out / "ranking.csv")["mechanism"]) == {"fl-imp", "random"}


def test_a_folder_without_results(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        report(tmp_path)


def test_a_new_report_replaces_the_last_and_spares_the_user_s_files(tmp_path, undrawn):
    run("semts", tmp_path)
    out = report(tmp_path).parent
    assert (out / "welfare.png").exists()
    (out / "notes.png").write_text("mine")
    run(checked(WORLD), tmp_path / "other")
    report(tmp_path / "other", out=out)
    assert not (out / "welfare.png").exists()
    (out / "welfare.png").write_text("mine")
    with pytest.raises(InputError, match=r"welfare\.png is no report's file"):
        report(tmp_path)
    assert (out / "notes.png").read_text() == (out / "welfare.png").read_text() == "mine"


def test_each_task_of_a_run_has_a_section_with_its_region_s_capacity(tmp_path):
    tasks = [
        {"name": name, "mechanism": "random", "market": {"budget": 2}} for name in ("a", "../b")
    ]
    result = run(checked(WORLD | {"market": {}, "mechanism": None, "tasks": tasks}), tmp_path)
    sections = run_contents(tmp_path, None, None, None).sections
    assert [section.task for section in sections] == ["a", "../b"]
    drawn = sections[1].figures[-1].draw().axes[0].images[0].get_array()
    means = result.devices.query("task == 'a'").pivot_table("compute", "edge", "round")
    assert drawn.data == pytest.approx(means.to_numpy() - 1)


def test_too_many_panels_are_thinned_to_a_grid_and_the_caption_says_so():
    table = pd.MultiIndex.from_product([range(9), range(3)], names=["a", "b"]).to_frame(index=False)
    panels = Panels.of(table, ["a", "b"])
    cells = [tuple(part.iloc[0]) for _, part in panels.parts]
    assert cells == [(a, b) for a in (0, 3, 5, 8) for b in range(3)]
    assert "12 of the 27" in panels.remark


def test_rounding_hides_no_difference():
    table = pd.DataFrame([[120.04, 110, 130], [300, 250, 350], [0.02, 0.01, 0.03], [1e-15, 0, 0]])
    assert amounts(table)[:3] == [
        ["120.0", "110.0", "130.0"],
        ["300.0", "250.0", "350.0"],
        ["0.02", "0.01", "0.03"],
    ]
    assert amounts(table)[3] == ["0.0"] * 3
    assert amounts(pd.DataFrame([[0.9123, None]]), share=True) == [["91.2%", ""]]


def test_names_stay_text_in_files_and_numbers_stay_numbers():
    table = pd.DataFrame({"@name": ["-1+1", "é", None], "amount": [-1.5, 2, 3]})
    assert as_csv(table).decode("utf-8-sig").split() == [
        "'@name,amount",
        "'-1+1,-1.5",
        "é,2.0",
        ",3.0",
    ]
    assert latex_text("[a]--b_\n^") == r"{[}a{]}-{}-b\_ {\textasciicircum}"
    assert (
        latex_text("\N{GREEK SMALL LETTER ALPHA} ≤ 1") == r"\ensuremath{\alpha} \ensuremath{\leq} 1"
    )
