"""The quadratic program behind a portfolio, solved for its Lagrange multipliers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
lazy import piqp
lazy from scipy import sparse
lazy from scipy.optimize import brentq
lazy from scipy.sparse.linalg import splu

from mechanisms.arrays import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Below this many devices the interior-point solver is quick enough alone.
MANY_DEVICES = 5000
_MOST_STEPS = 32
_DOUBTFUL_SHARES = (0.02, 0.08, 0.3)
_TOLERANCE = 1e-10
_LEAST_DAMPING = 1e-10


@dataclass(frozen=True)
class Program:
    """Least (curved w^2 + |L'w|^2) / 2 + linear w, with rows @ w = totals, 0 <= w <= limits."""

    curved: Floats
    linear: Floats
    loadings: csr_array[np.float64]
    """L: devices by factors."""
    rows: Floats
    totals: Floats
    limits: Floats
    softening: float = 1
    """For a nearly linear program: how many times more curved to make it at the start."""

    def wanted(self) -> Floats:
        """The solution before it is clipped to its limits.

        Among many devices, Newton's method finds it or comes near, and leaves to the
        interior-point solver only those in doubt. Each route checks the optimality conditions.
        """
        # One equation for each factor's exposure, and then the rows.
        effects = sparse.hstack([self.loadings, sparse.csr_array(self.rows.T)], format="csr")
        if len(self.curved) >= MANY_DEVICES:
            prices, settled = self._by_newton(effects)
            wanted = self._at(prices, effects)
            if settled:
                return wanted
            for share in _DOUBTFUL_SHARES:
                if (exact := self._near(wanted, share, effects)) is not None:
                    return exact
        return self._at(self._by_interior_point(effects), effects)

    def _at(self, prices: Floats, effects: Any) -> Floats:
        wanted: Floats = -(self.linear + effects @ prices) / self.curved
        return wanted

    def _near(self, guess: Floats, share: float, effects: Any) -> Floats | None:
        """The solution, unless it moves a device that this guess puts far beyond a limit."""
        held = guess.clip(0, self.limits)
        beyond = np.abs(guess - held) * self.curved
        doubtful = beyond <= np.quantile(beyond, min(np.mean(beyond == 0) + share, 1))
        held[doubtful] = 0
        rest = replace(
            self,
            curved=self.curved[doubtful],
            linear=self.linear[doubtful],
            loadings=self.loadings[doubtful],
            limits=self.limits[doubtful],
        )
        try:
            wanted = self._at(rest._by_interior_point(effects[doubtful], effects.T @ held), effects)
        except ArithmeticError:
            return None
        return wanted if (doubtful | (wanted.clip(0, self.limits) == held)).all() else None

    def _by_interior_point(self, effects: Any, held: Floats | float = 0) -> Floats:
        """The multipliers. `held` is what devices outside the program add to each equation."""
        # Each factor's exposure is a variable of its own, so nothing is quadratic in devices.
        count, factors = self.loadings.shape
        free = np.full(factors, np.inf)
        exposures = -sparse.eye_array(effects.shape[1], factors)
        solver = piqp.SparseSolver()
        solver.setup(
            P=sparse.csc_matrix(sparse.diags_array(np.append(self.curved, np.ones(factors)))),
            c=np.append(self.linear, np.zeros(factors)),
            A=sparse.csc_matrix(sparse.hstack([effects.T, exposures])),
            b=np.append(np.zeros(factors), self.totals) - held,
            x_l=np.append(np.zeros(count), -free),
            x_u=np.append(self.limits, free),
        )
        if (status := solver.solve()) != piqp.PIQP_SOLVED:
            raise ArithmeticError(f"the portfolio's solver stopped with {status.name}")
        return np.array(solver.result.y)

    def _by_newton(self, effects: Any) -> tuple[Floats, bool]:
        """The multipliers after damped Newton steps on the dual, and whether they settled.

        Given the multipliers, each device's weight is a clipped line. Devices at a limit add no
        curvature, so the damping lends them a share of it, which shrinks as full steps succeed.
        """
        factors, slopes = self.loadings.shape[1], 1 / self.curved
        is_factor = np.arange(effects.shape[1]) < factors
        totals = np.append(np.zeros(factors), self.totals)

        def curvature(devices: Any, signs: Any = 1) -> Any:
            some = effects[devices]
            return some.T @ (sparse.diags_array(signs * slopes[devices]) @ some)

        of_all = of_inside = curvature(slice(None))
        inside, damping = np.ones(len(slopes), dtype=bool), 1.0
        prices, softening, middle = np.zeros(len(totals)), self.softening, self.limits / 2
        wanted = middle - (self.linear * slopes + middle) / softening
        scale = _TOLERANCE * (abs(effects).sum(axis=0) + 1)
        for _ in range(_MOST_STEPS):
            weights = np.minimum(np.maximum(wanted, 0), self.limits)
            owed = totals + is_factor * prices
            gradient = effects.T @ weights - owed
            if softening == 1 and (np.abs(gradient) <= scale).all():
                return prices, True
            before, inside = inside, weights == wanted
            moved = np.flatnonzero(inside != before)
            of_inside = of_inside + curvature(moved, 2.0 * inside[moved] - 1)
            hessian = (of_inside + damping * of_all) / softening + sparse.diags_array(
                is_factor + 0.0
            )
            # In this order the matrix is an arrow, which fills in nothing.
            step = splu(hessian.tocsc(), "NATURAL", diag_pivot_thresh=0).solve(gradient)
            push = effects @ step
            due, bend = float(step @ owed), float(step**2 @ is_factor)
            line = _Line(wanted, push * slopes / softening, self.limits, push, due, bend)
            length = line.best(step @ gradient)
            prices, wanted = prices + length * step, wanted - length * line.fall
            damping = min(max(damping * (0.1 if length >= 1 else 1 / length), _LEAST_DAMPING), 1)
            if softening > 1 and length >= 1:
                harder = max(softening / 3, 1)
                wanted, softening = middle + (wanted - middle) * (softening / harder), harder
        return prices, False


@dataclass(frozen=True)
class _Line:
    """The dual along one step, on which it is concave."""

    wanted: Floats
    fall: Floats
    limits: Floats
    push: Floats
    owed: float
    bend: float

    def rise(self, length: float) -> float:
        weights = self.wanted - length * self.fall
        np.minimum(np.maximum(weights, 0, out=weights), self.limits, out=weights)
        return float(self.push @ weights - self.owed - length * self.bend)

    def best(self, first_rise: float) -> float:
        """The whole step unless it goes well past the peak, and then a length near the peak."""
        if self.rise(1) >= -0.1 * first_rise or self.rise(0) <= 0:
            return 1
        return max(float(brentq(self.rise, 0, 1, rtol=0.1, disp=False)), _LEAST_DAMPING)
