"""A model in forms that other programs run: ONNX and SQL."""
