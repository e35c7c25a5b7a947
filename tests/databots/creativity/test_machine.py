import pytest
import torch

import rspn
from databots.creativity import Draws, Imaginer, Pessimist, creativity_machine, imagine
from rspn.nodes import MLP, Autoencoder, Dense, Ensemble
from tests.cells.programs import close_to, columns_of, recalculated


def small_machine(**options):
    return creativity_machine(Autoencoder(4), [Ensemble(3, [4], 1), MLP(1, 4)], 3, **options)


def test_draws_are_standard_unrelated_and_the_same_in_both_precisions():
    seeds, draws = torch.arange(3000.0)[:, None] * 1301, Draws(20)
    first, count = draws.step(seeds, 0 * seeds)
    both = torch.cat([first, draws.step(seeds, count)[0]], 1)
    assert (both.T.cov() - torch.eye(40)).abs().max() < 0.12
    exact = draws.double().step(seeds.double(), 0 * seeds.double())[0]
    assert torch.allclose(first.double(), exact, atol=1e-4)


def test_noise_on_units_has_the_law_of_noise_on_each_weight():
    graph = rspn.Graph(cue=3, level=1, seed=1)
    graph.add("idea", Imaginer(Dense(3), 3), "cue", "level", "seed")
    net, cue, count = graph.build(), torch.tensor([2.0, -1, 0.5]), 20_000
    level, seed = torch.full((count, 1, 1), 0.7), torch.arange(1.0 * count).view(-1, 1, 1)
    ours = net(cue=cue.expand(count, 1, 3), level=level, seed=seed)[0]["idea"][:, 0]
    linear = net["idea"].body.linear
    noise = 0.7 * linear.weight.square().mean(1, keepdim=True).sqrt() * torch.randn(count, 3, 4)
    theirs = (linear.weight + noise[..., :3]) @ cue + linear.bias + noise[..., 3]
    assert torch.allclose(ours.mean(0), theirs.mean(0), atol=0.03)
    assert torch.allclose(ours.std(0), theirs.std(0), rtol=0.04)


def test_ideas_stray_further_from_the_memory_as_the_noise_rises():
    machine, cues = small_machine(builds=False), torch.randn(1, 3).expand(200, 3)
    memory = machine["idea"].recall(cues)
    strays = [(imagine(machine, cues, x, 1).ideas[:, 0] - memory).std() for x in (0, 0.1, 1)]
    assert strays[0] < 1e-6 < 5 * strays[1] < strays[2]


def test_the_critic_keeps_the_best_idea_and_steers_the_noise():
    thoughts = imagine(small_machine(situation=2), torch.randn(5, 3), 1, 30, 4, torch.randn(2))
    best, rounds = thoughts.verdicts.cummax(1)
    assert torch.equal(thoughts.best_verdicts, best)
    assert torch.equal(thoughts.best[:, -1], thoughts.ideas[range(5), rounds[:, -1]])
    assert torch.equal(thoughts.winner(), thoughts.ideas.flatten(0, 1)[thoughts.verdicts.argmax()])
    assert torch.equal(thoughts.levels.diff() < 0, thoughts.kept[:, :-1] == 0)


def test_a_pessimist_prefers_an_idea_that_its_critics_agree_on():
    verdicts = Pessimist(2).step(torch.tensor([[1.0, 1], [0, 4]]), None)[0]
    assert verdicts.flatten().tolist() == pytest.approx([1, -2])


@pytest.mark.parametrize("method", ["bptt", "evolution"])
def test_its_imaginer_learns_examples(method, tmp_path):
    machine, cues = small_machine(builds=False), torch.randn(64, 1, 3) / 2 + 1
    inputs = {"cue": cues, "noise": torch.zeros(64, 1, 1), "seed": torch.zeros(64, 1, 1)}
    error = lambda net: (net(**inputs)[0]["idea"] - cues).square().mean()  # noqa: E731
    before, machine.engine = error(machine), "eager"
    run = rspn.train(
        machine, (inputs, cues), out=tmp_path / "run", method=method, steps=40, learning_rate=0.05
    )
    assert error(run.net) < before / 2


def test_it_fuses_saves_and_exports(tmp_path, uncompiled):
    machine = small_machine(situation=2).double()
    inputs = {"cue": torch.randn(1, 4, 3), "situation": torch.randn(1, 4, 2)}
    inputs |= {"noise": torch.full((1, 4, 1), 0.5), "seed": torch.full((1, 4, 1), 123_456.0)}
    wanted = machine(**inputs)[0]
    rspn.save(machine, tmp_path / "run")
    run = rspn.load(tmp_path / "run", engine="fused")
    with torch.no_grad():
        assert torch.allclose(run.net(**inputs)[0]["keeper.best"], wanted["keeper.best"])
    book = rspn.export(run, tmp_path / "a.xlsx", data={k: x[0] for k, x in inputs.items()}, rows=4)
    for copies in recalculated({"book": book}).values():
        shown = columns_of(copies["book"])
        assert shown["predicted_idea_2"] == close_to(wanted["idea"][0, :, 1].tolist())
        assert shown["predicted_verdict"] == close_to(wanted["verdict"].flatten().tolist())
