"""The nodes of a forecaster, in the order in which a series meets them."""

from rspn.nodes.forecasting.pretrained import AdaptiveFilter, FilterPath
from rspn.nodes.forecasting.readout import Blend, Interleave, Paths, SeasonsAhead
from rspn.nodes.forecasting.scaling import Scaling
from rspn.nodes.forecasting.seasons import Seasons
from rspn.nodes.forecasting.smoothing import Smoothing

__all__ = [
    "AdaptiveFilter",
    "Blend",
    "FilterPath",
    "Interleave",
    "Paths",
    "Scaling",
    "Seasons",
    "SeasonsAhead",
    "Smoothing",
]
