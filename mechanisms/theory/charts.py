"""Charts of a market's round: its welfare, and its network effects."""

from collections.abc import Iterator, Mapping

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.error import Analytic
from mechanisms.records.explanation import Chart, Series
from mechanisms.records.observation import Observation
from mechanisms.theory.network_effects import Region, heterogeneity, region, threshold
from mechanisms.welfare.hull import is_equation_3
from mechanisms.welfare.optimum import Optimum, welfare_of

_MOST_POINTS = 200


def market_charts(seen: Observation) -> Iterator[Chart]:
    """SEMTS's Figure 3, for the optimal coalition or else for all."""
    if seen.worth is None or not seen.online.any():
        return
    if is_equation_3(curve := seen.worth.curve) and curve.form.data_variance:
        best = seen.optimum
        coalition = best.joined if best is not None and best.joined.any() else seen.online
        yield region_chart(curve.form, seen.samples[coalition], seen.samples[seen.online])


def welfare_landscape(
    seen: Observation, costs: Floats, joined: Mask, groups: Mapping[str, Mask], best: Optimum
) -> Chart:
    """Welfare as the joiners of one group vary, while the other devices stay as in `joined`."""
    worth = seen.worth
    assert worth is not None
    audience = seen.valuations[seen.online].sum() * seen.trading
    traits = np.column_stack([worth.curve.tallies, seen.valuations * (not seen.trading), costs])

    lines, present = [], []
    for name, devices in groups.items():
        # Those that have joined come first, so that each line passes through the present state.
        members = np.flatnonzero(devices)
        members = members[np.lexsort((costs[members], ~joined[members]))]
        now, others = int(joined[members].sum()), traits[joined & ~devices].sum(axis=0)
        counts = np.union1d(_thinned(np.arange(len(members) + 1)), [now])
        running = np.vstack([np.zeros_like(others), traits[members].cumsum(axis=0)])
        label = f"{name}: {now:,} of {len(members):,} joined"
        lines.append(Series(label, counts, welfare_of(others + running[counts], worth, audience)))
        present.append(now)
    welfare = welfare_of(traits[joined].sum(axis=0)[None], worth, audience)
    widest = max(int(devices.sum()) for devices in groups.values())
    marks = (
        Series("optimum", [0, widest], [best.welfare] * 2),
        Series("where the devices are", present, welfare.repeat(len(present)), "highlight"),
    )
    caption = "Devices that move one at a time can stay on a lower peak."
    caption += " Those that do not join are taken to buy." * seen.trading
    x_label = "Joiners of one group, the others staying as they are"
    return Chart("Welfare landscape", x_label, "Welfare", (*lines, *marks), caption)


def region_chart(form: Analytic, coalition: Ints, samples: Ints) -> Chart:
    """SEMTS's Figure 3: the lines that part the regions, and where newcomers of each size fall."""
    newcomers, ratio = _thinned(np.unique(samples)), heterogeneity(form)
    iid = threshold(form.model_copy(update={"client_variance": 0}), coalition)
    # Eta falls in a straight line with the ratio, to 0 here.
    harmful_from = iid * len(coalition) / (len(coalition) + 1)
    widest = 1.1 * max(harmful_from, ratio)
    series = [
        Series("1/D = η: below it, the first helps", [0, harmful_from], [iid, 0]),
        Series("1/D = σ²/dγ²: above it, many help", [0, widest], [0, widest]),  # noqa: RUF001
    ]
    regions = region(form, coalition, newcomers)
    for each in map(Region, np.unique(regions).tolist()):
        inverse: Floats = 1 / newcomers[regions == each]
        series.append(
            Series(f"region {each}: {each.words}", 0 * inverse + ratio, inverse, "points")
        )
    title = f"Network effects on a coalition of {len(coalition):,}"
    caption = "Whether newcomers of each size help the model or harm it."
    return Chart(title, "Heterogeneity, σ²/dγ²", "1 / samples", tuple(series), caption)  # noqa: RUF001


def _thinned(values: Ints) -> Ints:
    places: Ints = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    return values[places]
