"""For TensorRT's compiler."""


def for_ampere(config):
    import tensorrt_rtx

    config.num_compute_capabilities = 1
    config.set_compute_capability(tensorrt_rtx.ComputeCapability.SM86, 0)


def paper_shapes(network, graph, width):
    if network == "huang":
        planes = int(graph.removeprefix("depth_"))
        return {"views": (planes, 480, 640, 3), "gains": (planes, 3)}
    if network == "epinet":
        return {"views": (33, 480, 640, 3), "streams": (36,), "shifts": (36, 2)}
    if graph == "refine":
        return {"fused": (7, 7, 3, 256, 320), "described": (7, 7, width, 256, 320)}
    return {"views": (4, 480, 640, 3), "cameras": (4,), "offsets": (4, 2), "ends": (2,)}
