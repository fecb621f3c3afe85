"""Turns an ONNX file's nodes into the graph."""
