"""The networks, written once in torch. A robot runs their ONNX exports instead."""
