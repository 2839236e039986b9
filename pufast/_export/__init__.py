"""A fitted model as an ONNX graph or an SQL query."""
