"""Building the task and the network that a config describes."""

import inspect

from rspn.errors import InputError
from rspn.graph import registry
from rspn.network import Network, network_from_spec
from rspn.runs.seeding import seeded
from rspn.training.config.by_hand import set_weights
from rspn.training.config.plain_data import Config, with_text
from rspn.training.task import Stream, Task


def build_task(config: Config) -> Task:
    arguments = config.get("task")
    if not isinstance(arguments, dict) or not isinstance(arguments.get("type"), str):
        raise InputError("Say what to learn: experiment=NAME, or task=NAME with model=NAME.")
    arguments = dict(arguments)
    kind = registry.lookup("task", arguments.pop("type"))
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise InputError(f"The task {config['task']['type']!r}: {error}.") from error
    with seeded(config.get("seed", 0), Stream.TASK):
        return kind(**arguments)


def build_network(config: Config, task: Task) -> Network:
    model = config.get("model")
    if not isinstance(model, dict):
        raise InputError("The config has no model. Choose one with model=NAME.")
    inputs = {} if "inputs" in model else {"inputs": task.inputs}
    spec = with_text(model, lambda text: task.output_size if text == "$output_size" else text)
    weights, _ = spec.pop("weights", {}), spec.pop("labels", None)  # labels are for export
    with seeded(config["seed"], Stream.WEIGHTS, 0):
        net = network_from_spec(spec | inputs, config.get("engine", "auto"))
    set_weights(net, weights)
    return net
