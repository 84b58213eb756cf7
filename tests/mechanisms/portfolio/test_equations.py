import numpy as np
import pytest

from mechanisms.portfolio.covariance import (
    Covariance,
    covariance_with_portfolio,
    marginal_risk,
    risk_shares,
    variance,
)
from mechanisms.portfolio.markowitz import Markowitz
from tests.mechanisms.portfolio.samples import market, matrix


@pytest.fixture(params=range(5))
def case(request):
    rng = np.random.default_rng(request.param)
    means, covariance = market(rng, 7)
    if request.param % 2:
        covariance = Covariance(covariance.own, np.indices((7, 3))[1], rng.normal(0, 0.2, (7, 3)))
    return means, covariance, matrix(covariance), rng.dirichlet(np.ones(7))


def test_equation_6_is_the_double_sum(case):
    _, covariance, dense, w = case
    pairs = sum(w[i] * w[j] * dense[i, j] for i in range(7) for j in range(i + 1, 7))
    assert variance(w, covariance) == pytest.approx(2 * pairs + w**2 @ np.diag(dense))
    assert variance(w, dense) == pytest.approx(variance(w, covariance))
    assert covariance.dense() == pytest.approx(dense)
    assert covariance.variances() == pytest.approx(np.diag(dense))


def test_equations_7_and_9_are_the_derivative(case):
    _, covariance, dense, w = case
    slopes = [((w + h) @ dense @ (w + h) - (w - h) @ dense @ (w - h)) / 2 for h in np.eye(7)]
    assert marginal_risk(w, covariance) == pytest.approx(slopes)
    assert risk_shares(w, covariance) == pytest.approx(w * slopes / (2 * w @ dense @ w))


def test_equation_8_is_the_covariance_with_the_portfolios_return():
    rng = np.random.default_rng(0)
    returns, w = rng.normal(size=(4, 30)), rng.dirichlet(np.ones(4))
    wanted = [np.cov(own, w @ returns)[0, 1] for own in returns]
    assert covariance_with_portfolio(w, np.cov(returns)) == pytest.approx(wanted)


@pytest.mark.parametrize("mean", [-1, 0.9, 1.05, 3])
def test_equations_13_and_14_solve_the_first_order_conditions(case, mean):
    means, _, dense, _ = case
    rows = np.array([means, np.ones(7)])
    system = np.block([[2 * dense, rows.T], [rows, np.zeros((2, 2))]])
    w = np.linalg.solve(system, [*np.zeros(7), mean, 1])[:7]
    closed = Markowitz(means, dense)
    assert closed.weights(mean) == pytest.approx(w)
    assert closed.variance(mean) == pytest.approx(w @ dense @ w)


def test_equation_13_is_right_as_printed_and_14_and_15_are_not(case):
    means, _, dense, _ = case
    inverse, e, mean = np.linalg.inv(dense), np.ones(7), 1.1
    t1, t2, t3 = e @ inverse @ means, means @ inverse @ means, e @ inverse @ e
    t4 = t2 * t3 - t1**2
    closed = Markowitz(means, dense)
    assert (closed.theta1, closed.theta2, closed.theta3, closed.theta4) == pytest.approx(
        (t1, t2, t3, t4)
    )
    printed = inverse @ (t2 * e - t1 * means + mean * (t3 * means - t1 * e)) / t4
    assert closed.weights(mean) == pytest.approx(printed)

    risk, second_term = printed @ dense @ printed, (mean - t1 / t3) ** 2 / (t4 / t3**2)
    assert risk * t3 - second_term == pytest.approx(1)
    assert risk / t3 - second_term != pytest.approx(1, abs=0.1)

    far = closed.weights(1e7)
    assert closed.slope == pytest.approx(1e7 / np.sqrt(far @ dense @ far), rel=1e-5)
    assert closed.slope**2 == pytest.approx((t4 / t3**2) / (1 / t3))
    assert closed.vertex == pytest.approx((t3**-0.5, t1 / t3))


def test_the_closed_form_refuses_what_it_cannot_solve():
    returns = np.random.default_rng(0).normal(size=(30, 10))
    with pytest.raises(ValueError, match="invertible"):
        Markowitz(returns.mean(axis=1), np.cov(returns))
    with pytest.raises(ValueError, match="differ"):
        Markowitz(np.ones(3), np.eye(3))
