"""Whether one entrant differs from another, from their results on the same seeds."""

from functools import cache
from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from mechanisms.arrays import Floats
from scenarios.statistics.estimates import ALPHA, DUST, mean_interval

EXACT_SEEDS = 6
"""The fewest at which a test that assumes nothing can reach 5%."""

_ALL_FLIPS, _MOST_FLIPPED = 12, 100


class PairedTest(NamedTuple):
    """What cannot be estimated is NaN."""

    difference: float
    low: float
    high: float
    pairs: int
    p_value: float
    lean: int = 0
    """The sign of the evidence."""
    enough_seeds: bool = True


def paired_test(
    own: Floats, other: Floats, comparisons: int, *, binary: bool = False
) -> PairedTest:
    """Compare two rows of results, with Bonferroni's correction for so many `comparisons`.

    NaN is a run that was not played, and an infinite result is beyond any other.
    """
    both = ~np.isnan(own) & ~np.isnan(other)
    own, other = own[both], other[both]
    finite = np.isfinite(own) & np.isfinite(other)
    dust = DUST * np.abs([own[finite], other[finite]]).max(initial=0)
    with np.errstate(invalid="ignore"):
        gaps = np.where(np.abs(own - other) > dust, own - other, 0)
    gap, pairs = mean_interval(gaps[finite], ALPHA / comparisons), len(gaps)
    bare = PairedTest(gap.mean, nan, nan, pairs, nan)
    # Two coins fall the same opposite ways on every seed with this chance, and no test can tell
    # that from a real gap.
    luck = 2 * comparisons * 0.25**pairs
    if luck >= ALPHA:
        return bare._replace(enough_seeds=False)
    unequal = gaps[gaps != 0]
    if not len(unequal):
        return bare._replace(p_value=1.0)

    if binary or not finite.all() or np.ptp(np.abs(unequal)) <= dust:
        # The gaps tell only who won, so the exact sign test is all that they support.
        wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
        # For the same gap on every seed, `luck` has allowed for the other comparisons.
        tests = 1 if finite.all() and np.ptp(gaps) <= dust else comparisons
        p_value = min(2 * tests * float(special.bdtr(min(wins, losses), wins + losses, 0.5)), 1)
        enough = 2 * tests * 0.5**pairs < ALPHA
        lean = int(np.sign(wins - losses))
        return bare._replace(p_value=p_value, lean=lean, enough_seeds=enough)

    t = abs(gap.mean) / gaps.std(ddof=1) * np.sqrt(pairs)
    p_value = min(2 * comparisons * special.stdtr(pairs - 1, -t), 1)
    # Student's test is too bold on lumpy results. Seeds with no gap give such results away.
    lumpy_or_many = len(unequal) < pairs or pairs >= EXACT_SEEDS
    if p_value < ALPHA and lumpy_or_many and (exact := _sign_flip_test(unequal)) >= ALPHA:
        return bare._replace(p_value=exact)
    return PairedTest(gap.mean, gap.low, gap.high, pairs, p_value, int(np.sign(gap.mean)))


def _sign_flip_test(gaps: Floats) -> float:
    """Fisher's: how often the sum is as far from 0 when each gap's sign is left to a coin."""
    if len(gaps) > _MOST_FLIPPED:
        return 0.0  # With so many, Student's test is as good.
    sums = np.abs(_flips(len(gaps)) @ gaps)
    return float(np.mean(sums >= abs(gaps.sum()) * (1 - 1e-9)))


@cache
def _flips(count: int) -> Floats:
    """Every row of signs, or a fixed sample of them that begins with the observed one."""
    if count <= _ALL_FLIPS:
        return np.array(list(product((1.0, -1.0), repeat=count)))
    signs = np.random.default_rng(0).choice([1.0, -1.0], (2**_ALL_FLIPS, count))
    signs[0] = 1
    return signs
