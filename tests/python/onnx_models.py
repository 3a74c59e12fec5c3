"""Small ONNX models for the tests."""

import numpy as np

import onnx
from onnx import helper, numpy_helper


def make_graph(nodes, inputs, outputs, initializers=None):
    """`inputs` and `outputs` map names to (dtype, shape)."""

    def declare(values):
        return [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, (dtype, shape) in values.items()
        ]

    tensors = [
        numpy_helper.from_array(np.asarray(array), name)
        for name, array in (initializers or {}).items()
    ]
    return helper.make_graph(nodes, "test", declare(inputs), declare(outputs), tensors)


def save_model(path, nodes, inputs, outputs, initializers=None, opset=17, **save_options):
    graph = make_graph(nodes, inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path, **save_options)
    return path


def save_classifier(path, outputs=("scores",), **save_options):
    """Convolution, batch norm, pooling, shape arithmetic and a linear layer, with a free batch."""
    rng = np.random.default_rng(0)
    shapes = {
        "w": (8, 3, 3, 3),
        "scale": 8,
        "shift": 8,
        "mean": 8,
        "variance": 8,
        "fc": (5, 128),
        "bias": 5,
    }
    initializers = {
        name: rng.uniform(0.1, 0.3, shape).astype(np.float32) for name, shape in shapes.items()
    }
    node = helper.make_node
    nodes = [
        node("Conv", ["image", "w"], ["a"], pads=[1] * 4),
        node("BatchNormalization", ["a", "scale", "shift", "mean", "variance"], ["b"]),
        node("Relu", ["b"], ["c"]),
        node("MaxPool", ["c"], ["features"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Shape", ["features"], ["batch"], end=1),
        node("Constant", [], ["rest"], value_ints=[-1]),
        node("Concat", ["batch", "rest"], ["flat_shape"], axis=0),
        node("Reshape", ["features", "flat_shape"], ["flat"]),
        node("Gemm", ["flat", "fc", "bias"], ["scores"], transB=1),
    ]
    declared = dict.fromkeys(outputs, ("float32", None))
    return save_model(
        path,
        nodes,
        {"image": ("float32", ["batch", 3, 8, 8])},
        declared,
        initializers,
        **save_options,
    )
