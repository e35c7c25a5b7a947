"""`rspn fit` on series: smoothing, a pretrained net and the file's own model, weighed together."""

from rspn.tabular.forecasting.forecaster import Forecaster, Outlier
from rspn.tabular.forecasting.job import Forecasts

__all__ = ["Forecaster", "Forecasts", "Outlier"]
