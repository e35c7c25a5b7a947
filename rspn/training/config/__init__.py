"""Composing a config with Hydra, sweeping over it, and building what it describes."""

from rspn.training.config.building import build_network, build_task
from rspn.training.config.composing import compose
from rspn.training.config.plain_data import Config, defaults, plain, shareable

__all__ = ["Config", "build_network", "build_task", "compose", "defaults", "plain", "shareable"]
