"""A run's metrics as they are saved, and as they are shown."""

import math
from typing import Any


def finite_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    """With None for what is not finite, which JSON cannot hold."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in metrics.items()
    }


def metric_lines(metrics: dict[str, Any]) -> list[str]:
    width = max(map(len, metrics), default=0)
    shown = {name: f"{v:.6g}" if isinstance(v, float) else v for name, v in metrics.items()}
    return [f"{name:<{width}}  {value}" for name, value in shown.items()]
