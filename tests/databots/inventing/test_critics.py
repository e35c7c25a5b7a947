import numpy as np
import pytest
import torch

from databots.inventing.choices import Choice
from databots.inventing.evidence import Layer
from databots.inventing.refining import Box, refine
from databots.inventing.senses import Senses
from databots.inventing.teaching import teach_carefully

CHOICES = [Choice(name, place, 0.5, 4, 1e-3) for place, name in enumerate("abc")]


def taught(function, x, spoil=lambda y: y):
    senses = Senses(CHOICES, x)
    with torch.no_grad():
        result = teach_carefully(senses, senses.values, spoil(function(*x.T)), False, None)
    return result, lambda new: result.critic.step((new, new[:, :1]), None)[0].detach().T


def designs(count, low=1.0, high=2.0):
    return low + (high - low) * torch.rand(count, 3, dtype=torch.float64)


@pytest.mark.parametrize(
    "function",
    [lambda a, b, c: 3 * a**2 * b - 5 * c / a + 1, lambda a, b, c: a**0.37 / b**1.3 * c.exp()],
)
def test_a_formula_is_recovered_and_holds_far_outside_the_rows(function):
    new = designs(50, 0.5, 4)
    predicted = taught(function, designs(120))[1](new)[0]
    assert torch.allclose(predicted, function(*new.T), rtol=1e-4, atol=1e-4)


def test_a_mistyped_result_is_left_out():
    def mistyped(y):
        return torch.where(torch.arange(len(y)) == 17, 10 * y, y)

    result, predict = taught(lambda a, b, c: a * b + c, designs(120), mistyped)
    assert result.slips.nonzero().tolist() == [[17]]
    assert predict(torch.full((1, 3), 3.0).double())[0].item() == pytest.approx(12)


def test_the_interval_holds_about_nine_new_measurements_in_ten():
    def measured(a, b, c):
        return (4 * a).sin() * b + (a - c).abs() + 0.1 * torch.randn_like(a)

    new = designs(2000)
    _, lower, upper = taught(measured, designs(300))[1](new)[:3]
    values = measured(*new.T)
    assert 0.86 < ((lower < values) & (values < upper)).double().mean() < 0.96


def test_a_rough_trend_is_not_followed_to_absurd_heights_and_the_interval_widens():
    def saturating(a, b, c):
        return 100 * (4 * (a + b + c) - 22).sigmoid() * (0.3 * torch.randn_like(a)).exp()

    rows = designs(400)
    rows = rows[rows.sum(1) < 5]
    line = torch.tensor([1.5, 2, 2.5, 3], dtype=torch.float64)[:, None].expand(4, 3)
    predicted, lower, upper = taught(saturating, rows)[1](line)[:3]
    assert predicted.max() < 300  # the truth stops at 100, and the trend goes on to millions
    assert (lower[1:] < 100).all()
    assert upper[1] > 88
    assert ((upper / lower).diff() > 1).all()


def test_rows_that_are_only_hard_to_fit_are_not_left_out():
    result = taught(lambda a, b, c: (a / b).maximum(3 * c - 4.5), designs(300))[0]
    assert not result.slips.any()


def test_the_slope_of_the_evidence_is_autograds():
    units, y = torch.randn(9, 4, dtype=torch.float64), torch.randn(9, dtype=torch.float64)
    layer = Layer.fresh([0, 0, 0, 1], units, 0.3).fit(units, y)
    traced = units.clone().requires_grad_()
    covariance = traced * layer.priors[layer.groups] @ traced.T + 0.3 * torch.eye(9).double()
    torch.distributions.MultivariateNormal(0 * y, covariance).log_prob(y).backward()
    assert torch.allclose(layer.slope(units, y), traced.grad)


def test_refining_slides_along_a_curved_limit_to_the_optimum():
    def judge(x):
        return x @ x.new_tensor([[3.0], [4], [1]]), 1 - x[..., :2].square().sum(-1, keepdim=True)

    ends = torch.full((3,), 2.0).double()
    ideas = refine(judge, designs(8, -2, 2), Box([0, 1, 2], -ends, ends, 0 * ends), 60)
    assert (judge(ideas)[1] >= 0).all()
    assert np.allclose(ideas, [0.6, 0.8, 2], atol=0.01)
