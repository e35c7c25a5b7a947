import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from databots.inventing.spec import Problem, Request
from databots.inventing.surrogate import Surrogate
from rspn.tables import read_table


def designs(count, low=1.0, high=2.0):
    return (low + (high - low) * torch.rand(count, 3, dtype=torch.float64)).round(decimals=4)


def learned(x, y, name="y", **request):
    table = read_table(pd.DataFrame(x.numpy(), columns=list("abc")).assign(**{name: y.numpy()}))
    problem = Problem(table, Request(table, maximize=name, **request))
    return Surrogate(problem, torch.ones(len(x), dtype=torch.bool))


def interval(surrogate, x):
    return surrogate.draws(x, 1000)[1][..., 0].quantile(x.new_tensor([0.05, 0.5, 0.95]), 0)


def rough(x):
    a, b, c = x.T
    return (4 * a).sin() * b + (a - c).abs() + 0.1 * torch.randn_like(a)


def test_the_posterior_and_its_held_out_predictions_are_scikit_learns():
    x, new = designs(30), designs(5)
    y = rough(x)
    surrogate = learned(x, y)
    prior = (process := surrogate.processes[0]).prior
    constant, linear, quadratic, local = prior.variances.tolist()
    kernel = (
        constant + linear * DotProduct(0) + quadratic * DotProduct(0) ** 2 + local * Matern(nu=2.5)
    )
    twin = GaussianProcessRegressor(kernel, alpha=float(process.noise), optimizer=None)
    with np.errstate(divide="ignore"):
        twin.fit(prior.features(x), prior.warp(y))
        mean, deviation = twin.predict(prior.features(new), return_std=True)
        first = twin.fit(prior.features(x[1:]), prior.warp(y[1:])).predict(prior.features(x[:1]))
    assert np.allclose(torch.stack(process.marginal(new)), [mean, deviation**2])
    assert surrogate.held_out[0, 0] == pytest.approx(prior.unwarp(torch.tensor(first)).item())


def test_the_node_agrees_with_the_process_at_its_centres():
    x, centres = designs(40), designs(12)
    surrogate = learned(x, rough(x))
    predicted, lower, upper = surrogate.critic(centres).step((centres, None), None)[0].T[:3]
    drawn = interval(surrogate, centres)
    assert ((torch.stack([lower, predicted, upper]) - drawn).abs() < 0.1 * (upper - lower)).all()


def test_copied_rows_do_not_pass_for_a_lack_of_noise():
    x, new = designs(60), designs(500)
    surrogate = learned(x.repeat(3, 1), rough(x).repeat(3))
    (lower, _, upper), values = interval(surrogate, new), rough(new)
    assert ((lower <= values) & (values <= upper)).double().mean() > 0.75


def test_the_nearest_rows_overrule_a_rough_fit_and_not_an_exact_law():
    x, far = designs(100), torch.full((1, 3), 2.5).double()
    steps = 5 * x.sum(1) + (30 * x[:, 0] * x[:, 1]).sin().sign() + 0.01 * torch.randn(100)
    rough_fit, law = (learned(x, y).pull(far).item() for y in (steps, 5 * x.sum(1)))
    assert rough_fit < -0.5 and abs(law) < 0.05


def test_a_power_law_holds_outside_the_rows():
    def law(x):
        return x[:, 0] ** 0.37 / x[:, 1] ** 1.3 * x[:, 2] ** 2

    x, new = designs(60), designs(50, 0.8, 2.5)
    surrogate = learned(x, law(x), bound=dict.fromkeys("abc", (0.8, 2.5)))
    assert torch.allclose(interval(surrogate, new)[1], law(new), rtol=0.03)


@pytest.mark.parametrize("rows", [30, 300])
def test_the_interval_holds_about_nine_new_measurements_in_ten(rows):
    x, new = designs(rows), designs(500)
    (lower, _, upper), values = interval(learned(x, rough(x)), new), rough(new)
    assert 0.8 < ((lower < values) & (values < upper)).double().mean() < 0.98


def test_a_rough_trend_is_not_followed_to_absurd_heights():
    x = designs(200)
    x = x[x.sum(1) < 5]
    y = 100 * (4 * x.sum(1) - 22).sigmoid() * (0.3 * torch.randn(len(x))).exp()
    line = torch.tensor([2, 2.5, 3], dtype=torch.float64)[:, None].expand(3, 3)
    lower, predicted, _ = interval(learned(x, y, bound=dict.fromkeys("abc", (1, 3))), line)
    assert predicted.max() < 300  # the truth stops at 100, and the trend goes on to millions
    assert lower.min() < 100


def test_a_percentage_stays_one():
    x = designs(30)
    surrogate = learned(x, 16 * x.sum(1), "yield %", bound=dict.fromkeys("abc", (1, 3)))
    far = designs(9, 2.8, 3)
    assert interval(surrogate, far).unique().tolist() == [100]
    assert surrogate.critic(x).step((far, None), None)[0].max() == 100


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_mistyped_result_is_left_out(factor):
    x = designs(60)
    y = x[:, 0] * x[:, 1] + x[:, 2] + 0.02 * torch.randn(60)
    y[17] *= factor
    surrogate = learned(x, y)
    assert surrogate.outliers.nonzero().tolist() == [[17, 0]]
    assert interval(surrogate, torch.full((1, 3), 1.5).double())[1] == pytest.approx(3.75, abs=0.05)


def test_rows_that_are_only_hard_to_fit_are_not_left_out():
    x = designs(100)
    assert not learned(x, (x[:, 0] / x[:, 1]).maximum(9 * x[:, 2] - 15.5)).outliers.any()


def test_a_result_that_never_changes_is_predicted_so():
    x = designs(10)
    assert torch.allclose(interval(learned(x, 0 * x[:, 0] + 7), designs(4)), x.new_tensor(7))
