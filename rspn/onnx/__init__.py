"""One step of a network as an ONNX model, printed from its Program. It needs the `onnx` extra."""

from rspn.onnx.step import step_model

__all__ = ["step_model"]
