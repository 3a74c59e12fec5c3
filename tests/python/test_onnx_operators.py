"""The `onnx` package's own cases for each operator. Each must pass, or be clearly refused."""

import collections
import warnings

import numpy as np
import onnxruntime
import plait as pt
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from onnx import TensorProto, numpy_helper

# Cases whose expected values ONNX Runtime does not give either. Plait must agree with it on them.
DISPUTED = (
    # It counts taps that ceil_mode puts beyond the padding.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # They allow no absolute error in log(1 + tiny).
    "test_logsoftmax_small_log_probability",
)


def from_onnx_runtime(model, feed):
    model.ir_version, model.opset_import[0].version = 10, min(22, model.opset_import[0].version)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def as_numpy(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def check(case, path):
    path.write_bytes(case.model.SerializeToString())
    model = pt.onnx.load(path)
    for inputs, outputs in case.data_sets:
        arrays = list(map(as_numpy, inputs))
        if any(
            array.dtype.kind not in "biufc" or array.dtype.isbuiltin == 2
            for array in arrays + list(map(as_numpy, outputs))
        ):
            raise pt.UnsupportedError("NumPy cannot share this dtype")
        feed = {info.name: array for info, array in zip(model.inputs, arrays, strict=True)}
        results = model.run(feed)
        if case.name.startswith(DISPUTED):
            # ONNX Runtime does not round between the nodes of a float16 graph, as the graph asks.
            if "float16" in case.name and "expanded" in case.name:
                outputs = ReferenceEvaluator(case.model).run(None, feed)
            else:
                outputs = from_onnx_runtime(case.model, feed)
        for actual, expected in zip(results.values(), map(as_numpy, outputs), strict=True):
            np.testing.assert_allclose(
                np.asarray(actual), expected, case.rtol, case.atol, strict=True
            )


def test_node_cases(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    passed, wrong = collections.Counter(), {}
    for case in cases:
        try:
            check(case, tmp_path / "case.onnx")
            passed.update(node.op_type for node in case.model.graph.node)
        except pt.UnsupportedError:
            continue
        except (AssertionError, pt.Error) as error:
            wrong[case.name] = str(error)[:300]
    assert not wrong
    assert len(passed) >= 73
