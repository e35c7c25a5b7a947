"""The Gaussian processes as one node, which traces, saves and exports."""

import torch
from torch import Tensor

from databots.inventing.surrogate.evidence import factorised
from databots.inventing.surrogate.prior import TINY, Prior, restrained
from databots.inventing.surrogate.process import Z_90, Process
from rspn.graph import Node, Vector, register
from rspn.nodes import check_size

VIEWS = ("predicted", "lower", "upper", "remoteness")
_TOUCHING = 1e-12
"""A squared distance, in length scales, within which a design is at a centre."""


@register("databots.process_critic")
class Critic(Node):
    """Predicts `results` numbers from a design, with a 90% interval for a new measurement.

    It holds no rows, only each process's mean and variance at some `centres`. With k the prior's
    covariances of a design x with them, and K their own:

        mean = k K⁻¹ means
        variance = k(x, x) − k K⁻¹ k + the centres' variances, weighted by 1 / distance⁴

    The output is [VIEWS × results]. Remoteness is the variance over the most that was `tested`.
    """

    centres: Tensor
    weights: Tensor
    whitener: Tensor
    at_centres: Tensor
    edges: Tensor
    stretch: Tensor
    tested: Tensor
    limits: Tensor

    def __init__(self, size: int, results: int, centres: int) -> None:
        super().__init__(output=Vector(len(VIEWS) * results))
        self.size = size
        shapes = dict(zip(Prior._fields, [[size]] * 4 + [[4], [1], [2], [2]], strict=True))
        shapes |= {"centres": [centres, size], "whitener": [centres, centres], "edges": [4]}
        shapes |= {"weights": [centres], "at_centres": [centres], "limits": [2]}
        shapes |= {"stretch": [1], "tested": [1]}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.ones(results, *shape, dtype=torch.float64))

    @classmethod
    def of(cls, processes: list[Process], limits: Tensor, centres: Tensor) -> "Critic":
        """It agrees with the processes at the `centres`, and keeps within [results, 2] `limits`."""
        parts = []
        for process in processes:
            prior, (mean, variance) = process.prior, process.marginal(centres)
            features = prior.features(centres)
            root = factorised(prior.between(features, features), 0)
            whitener = torch.linalg.solve_triangular(
                root, torch.eye(len(root)).to(root), upper=False
            )
            own = {
                "centres": features,
                "whitener": whitener,
                "weights": whitener.T @ (whitener @ mean),
            }
            own |= {
                "at_centres": variance,
                "stretch": mean.new_tensor([process.stretch]),
                "edges": process.edges,
                "tested": process.tested,
            }
            parts.append(prior._replace(noise=process.noise)._asdict() | own)
        state = {name: torch.stack([part[name] for part in parts]) for name in parts[0]}
        critic = cls(centres.shape[1], len(processes), len(centres))
        critic.load_state_dict(state | {"limits": limits.clamp(*state["ends"].split(1, 1))})
        return critic

    @property
    def prior(self) -> Prior:
        return Prior(*(getattr(self, name) for name in Prior._fields))

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        check_size("x", x, self.size)

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        prior = self.prior
        features = prior.features(inputs[0][:, None])
        dots = torch.einsum("brd,rcd->brc", features, self.centres)
        squares = features.square().sum(2, keepdim=True) + self.centres.square().sum(2) - 2 * dots
        covariances = prior.covariance(dots, squares)
        mean = (covariances * self.weights).sum(2, keepdim=True)
        explained = torch.einsum("brc,rkc->brk", covariances, self.whitener).square()
        nearness = 1 / (squares + _TOUCHING).square()
        variance = (prior.variance(features) - explained.sum(2, keepdim=True)).clamp_min(TINY)
        variance = variance + (nearness * self.at_centres).sum(2, True) / nearness.sum(2, True)
        remoteness, variance = variance / self.tested, self.stretch**2 * (variance + prior.noise)
        latent = mean + Z_90 * variance.sqrt() * mean.new_tensor([0, -1, 1])
        views = prior.unwarp(restrained(latent, variance, self.edges))
        return torch.cat([views.clamp(*self.limits.split(1, 1)), remoteness], 2).mT.flatten(1), None
