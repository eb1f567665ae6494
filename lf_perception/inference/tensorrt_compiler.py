"""From an ONNX file to a TensorRT engine for fixed shapes, with calls that 10.3 to 11 all have."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from lf_perception.errors import BackendError


def serialize_static_model(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> bytes:
    """Return the ONNX file at ``path`` with its input ``shapes`` fixed and its constants folded.

    TensorRT 10.3 does not list Shape for uint8 tensors, restricts convolutions whose weights are not initializers,
    and is reported to compute wrong results with dynamic dimensions. The folded model has none of the three.
    """
    try:
        from lf_perception.inference.static_graph import load_static_graph  # A warm cache does not need onnx.
    except ImportError as error:
        raise BackendError(f"TensorRT engines cannot be built: {error}. Run 'pip install onnx'.") from error
    return load_static_graph(path, shapes).to_onnx().SerializeToString()


def compile_engine(
    trt: ModuleType,
    logger: Any,
    path: Path,
    shapes: Mapping[str, tuple[int, ...]],
    configure: Callable[[Any], None] = lambda config: None,
) -> bytes:
    """``trt`` is the TensorRT module. Precision comes from the file alone."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(serialize_static_model(path, shapes)):
        raise BackendError(f"TensorRT {trt.__version__} cannot read {path}: {parser.get_error(0)}")
    config = builder.create_builder_config()
    # TF32 keeps ten bits, so it would make the fp32 graphs no more exact than the fp16 ones.
    config.clear_flag(trt.BuilderFlag.TF32)
    configure(config)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise BackendError(
            f"TensorRT {trt.__version__} cannot build {path} for {dict(shapes)}; its log says why. "
            "If memory ran out, use smaller images or a narrower range."
        )
    return bytes(engine)
