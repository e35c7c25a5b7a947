"""A Creativity Machine whose ideas are sequences of actions."""

from typing import Any

import torch
from torch import Tensor

from databots.creativity import SEEDS, creativity_machine, noiseless
from rspn.graph import Bits, Node, Vector, positive, register
from rspn.network import as_node
from rspn.nodes import MLP, call, connect, highest

_INSISTENCE = 1e6
"""What a cue adds to the score of its action."""


@register("databots.planner")
class Planner(Node):
    """Imagines `ideas` plans of `horizon` actions in each of `rounds`, and picks the best.

    The imaginer follows the policy through the model, with noise on its weights, and the critic
    sums the model's rewards.

    The outputs are the one-hot `action` to take now, the whole `plan`, and its `verdict`. The rest
    of the plan is remembered, and the next step gives it up only for a better one.

    Args:
        model: A node or graph without state that reads a situation and a one-hot action, on two
            ports, and gives the `next` situation and a `reward`.
        actions: How many actions there are.
        horizon: The actions in one plan.
        policy: A node or graph that scores each action in a situation. None makes an MLP.
        ideas: The plans imagined in a round.
        rounds: The rounds in one step.
        noise: The ideas have from none to this much noise on the policy's weights.
        seed: Seeds that noise.
    """

    differentiable = False

    def __init__(
        self,
        model: Any,
        actions: int,
        horizon: int,
        policy: Any = None,
        ideas: int = 64,
        rounds: int = 1,
        noise: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.actions, self.horizon = positive("actions", actions), positive("horizon", horizon)
        plan = Bits(actions * horizon)
        super().__init__(
            output={"action": Bits(actions), "plan": plan, "verdict": Vector(1)},
            state={"rest": Vector(plan.size), "steps": Vector(1)},
        )
        self.ideas, self.rounds = positive("ideas", ideas), positive("rounds", rounds)
        self.noise, self.seed = torch.nn.Parameter(torch.tensor([float(noise)])), seed % SEEDS
        # In a tuple, so that their weights are listed only within the machine.
        self._parts = (as_node(model), MLP(actions) if policy is None else as_node(policy))

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | dict(zip(("model", "policy"), self._parts, strict=True))

    def setup(self, situation: Vector) -> None:
        model, policy = self._parts
        outcome = connect("model", model, situation, Vector(self.actions))
        parts = outcome if isinstance(outcome, dict) else {}
        sizes = {name: part.size for name, part in parts.items()}
        if sizes != {"next": situation.size, "reward": 1}:
            raise ValueError(
                f"its model should give {situation.size} numbers `next` and one `reward`, but "
                f'gives {outcome}. Build a graph with outputs=["next", "reward"]'
            )
        if getattr(connect("policy", policy, situation), "size", None) != self.actions:
            raise ValueError(f"its policy should give {self.actions} scores")
        imaginer = _Daydream(model, policy, self.actions, self.horizon)
        critics, size = [_Foresight(model, self.actions)], self.output["plan"].size
        self.machine = as_node(
            creativity_machine(imaginer, critics, size, situation=situation.size, builds=False)
        )

    def step(self, situation: Tensor, held: dict[str, Tensor]) -> tuple[Any, dict[str, Tensor]]:
        batch, like = len(situation), {"dtype": situation.dtype, "device": situation.device}
        stream = torch.arange(self.ideas, **like)[:, None]  # type: ignore[call-overload]
        # The first stream repeats the remembered plan, and a few more keep ever less of its start.
        kept = self.horizon * 0.5 ** (stream * 16 / self.ideas) - 1
        times = torch.arange(self.horizon, **like).repeat_interleave(self.actions)  # type: ignore[call-overload]
        inputs = (
            held["rest"][:, None] * (times <= kept),
            self.noise * stream / self.ideas,
            self.seed + held["steps"][:, None] * self.ideas + stream,
            situation[:, None],
        )
        inputs = tuple(x.expand(batch, self.ideas, -1).flatten(0, 1) for x in inputs)  # type: ignore[assignment]
        state = self.machine.initial_state(batch * self.ideas, situation.dtype, situation.device)
        for _ in range(self.rounds):
            thoughts, state = self.machine.step(inputs, state)
        verdicts = thoughts["keeper.verdict"].view(batch, self.ideas)
        plans = thoughts["keeper.best"].view(batch, self.ideas, -1)
        plan = (plans * highest(verdicts)[..., None]).sum(1)
        action, rest = plan[:, : self.actions], plan[:, self.actions :]
        held = {"rest": torch.cat([rest, 0 * action], 1), "steps": held["steps"] + 1}
        return {"action": action, "plan": plan, "verdict": verdicts.amax(1, keepdim=True)}, held


class _Daydream(Node):
    """The imaginer's body: repeats the actions that the cue gives, and makes up the others."""

    def __init__(self, model: Node, policy: Node, actions: int, horizon: int) -> None:
        super().__init__(output=Vector(actions * horizon))
        self.model, self.policy, self.actions = model, policy, actions

    def setup(self, cue: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        (cue, situation), plan = inputs, []
        for bias in (_INSISTENCE * cue).split(self.actions, 1):
            plan.append(highest(call(self.policy, situation) + bias))
            with noiseless():
                situation = call(self.model, situation, plan[-1])["next"]
        return torch.cat(plan, 1), None


class _Foresight(Node):
    """The critic: the sum of the rewards that the model expects of a plan."""

    def __init__(self, model: Node, actions: int) -> None:
        super().__init__(output=Vector(1))
        self.model, self.actions = model, actions

    def setup(self, plan: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        (plan, situation), rewards = inputs, []
        for action in plan.split(self.actions, 1):
            outcome = call(self.model, situation, action)
            situation = outcome["next"]
            rewards.append(outcome["reward"])
        return torch.cat(rewards, 1).sum(1, keepdim=True), None
