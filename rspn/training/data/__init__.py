"""A user's tensors, Datasets and DataLoaders as a Task."""

from rspn.training.data.graph_task import DataTask, Loss
from rspn.training.data.module_task import ModuleTask

__all__ = ["DataTask", "Loss", "ModuleTask"]
