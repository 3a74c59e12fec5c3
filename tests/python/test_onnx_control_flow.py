"""Subgraphs, functions, and shapes that depend on data."""

import numpy as np
import onnxruntime
import plait as pt
import pytest
from numpy.testing import assert_allclose
from onnx.helper import make_node as node
from onnx_models import make_graph, save_model

import onnx
from onnx import helper

FLOATS, FLAG, COUNT = ("float32", None), ("bool", []), ("int64", [])
W = np.float32([2, 3])


@pytest.fixture
def load(tmp_path):
    """Gives a function of the model's inputs, which checks each eager call against ONNX Runtime."""

    def load(nodes, inputs, outputs="y", **initializers):
        path = save_model(
            tmp_path / "m.onnx", nodes, inputs, dict.fromkeys(outputs, FLOATS), initializers
        )
        model, session = pt.onnx.load(path), onnxruntime.InferenceSession(path)

        def run(*values):
            feed = dict(zip(inputs, values, strict=True))
            results = list(model.run(feed).values())
            if not any(isinstance(value, pt.Array) for value in values):
                for actual, expected in zip(results, session.run(None, feed), strict=True):
                    assert_allclose(np.asarray(actual), expected, rtol=1e-5, strict=True)
            return results[0]

        run.model = model
        return run

    return load


def branch(*nodes, **initializers):
    return make_graph(nodes, {}, {nodes[-1].output[0]: FLOATS}, initializers)


def body(nodes, outputs=("next",), condition=("Identity", ["go"])):
    nodes = [*nodes, node(*condition, ["again"])]
    inputs = {"i": COUNT, "go": FLAG, "carry": FLOATS}
    return make_graph(nodes, inputs, {"again": FLAG} | dict.fromkeys(outputs, FLOATS))


def test_if_on_data_works_under_every_transform(load):
    nodes = [
        node("ReduceSum", ["x"], ["total"], keepdims=0),
        node("Greater", ["total", "zero"], ["c"]),
        node(
            "If",
            ["c"],
            ["y"],
            then_branch=branch(node("Mul", ["x", "w"], ["a"])),
            else_branch=branch(node("Neg", ["x"], ["b"])),
        ),
    ]
    f = load(nodes, {"x": FLOATS}, w=W, zero=np.float32(0))
    xs = np.float32([[1, 1], [-1, -2]])
    expected = [f(x).tolist() for x in xs]
    assert pt.vmap(f)(xs).tolist() == [pt.compile(f)(x).tolist() for x in xs] == expected
    gradient = pt.grad(lambda x: pt.sum(f(x)))
    assert (
        pt.vmap(gradient)(xs).tolist() == [gradient(x).tolist() for x in xs] == [[2, 3], [-1, -1]]
    )
    f.model.parameters["w"][...] = 5
    assert f(pt.ones(2)).tolist() == [5, 5]


def test_branches_may_differ_in_shape(load):
    longer = branch(node("Concat", ["x", "x"], ["a"], axis=0))
    choose = node(
        "If", ["c"], ["y"], then_branch=longer, else_branch=branch(node("Identity", ["x"], ["b"]))
    )
    f = load([choose], {"x": FLOATS, "c": FLAG})
    assert [f(W, np.array(c)).size for c in (True, False, True)] == [4, 2, 4]


def test_a_branch_on_shapes_is_chosen_while_tracing(load):
    column = branch(node("Concat", ["n", "one"], ["s"], axis=0), node("Reshape", ["x", "s"], ["a"]))
    nodes = [
        node("Shape", ["x"], ["n"]),
        node("Greater", ["n", "one"], ["c"]),
        node(
            "If",
            ["c"],
            ["y"],
            then_branch=column,
            else_branch=branch(node("Identity", ["x"], ["b"])),
        ),
    ]
    f = load(nodes, {"x": FLOATS}, one=[1])
    assert (
        [pt.compile(f)(x).shape for x in (W, W[:1])]
        == [f(W).shape, f(W[:1]).shape]
        == [(2, 1), (1,)]
    )


def test_a_counted_loop_is_a_scan_under_a_trace(load):
    step = body(
        [node("Mul", ["carry", "w"], ["next"]), node("Neg", ["next"], ["seen"])], ["next", "seen"]
    )
    f = load(
        [node("Loop", ["n", "", "x"], ["y", "z"], body=step)],
        {"x": FLOATS},
        "yz",
        w=W,
        n=np.array(3),
    )
    assert f(W).tolist() == pt.compile(f)(W).tolist() == [16, 81]
    assert "scan" in pt.trace(f, W).op_names()
    assert pt.grad(lambda x: pt.sum(f(x)))(W).tolist() == [8, 27]


def test_a_loop_that_data_ends(load):
    nodes = [
        node("Add", ["carry", "carry"], ["next"]),
        node("ReduceMax", ["next"], ["top"], keepdims=0),
    ]
    step = body(nodes, condition=("Less", ["top", "limit"]))
    f = load(
        [node("Loop", ["", "yes", "x"], ["y"], body=step)],
        {"x": FLOATS},
        yes=True,
        limit=np.float32(50),
    )
    xs = np.float32([[1], [30]])
    assert pt.vmap(f)(xs).tolist() == [f(x).tolist() for x in xs] == [[64], [60]]


def test_a_carry_may_grow(load):
    step = body([node("Concat", ["carry", "x"], ["next"], axis=0)])
    f = load([node("Loop", ["n", "", "x"], ["y"], body=step)], {"x": FLOATS}, n=np.array(2))
    assert f(W).tolist() == pt.compile(f)(W).tolist() == [2, 3] * 3


def test_scan_with_axes_and_directions(load, rng):
    nodes = [node("Add", ["sum", "item"], ["next"]), node("Mul", ["next", "w"], ["out"])]
    step = make_graph(
        nodes, {"sum": FLOATS, "item": FLOATS}, dict.fromkeys(["next", "out"], ("float32", [2]))
    )
    settings = {
        f"scan_{side}_{kind}": [1]
        for side in ("input", "output")
        for kind in ("axes", "directions")
    }
    f = load(
        [node("Scan", ["w", "x"], ["z", "y"], body=step, num_scan_inputs=1, **settings)],
        {"x": FLOATS},
        "yz",
        w=W,
    )
    x = rng.normal(size=(2, 5)).astype(np.float32)
    assert_allclose(pt.compile(f)(x), f(x))


def test_shapes_that_depend_on_data(load):
    nodes = [
        node("Relu", ["x"], ["r"]),
        node("NonZero", ["r"], ["places"]),
        node("Gather", ["x", "places"], ["picked"]),
        node("ArgMax", ["x"], ["count"]),
        node("Concat", ["count", "one"], ["times"], axis=0),
        node("Tile", ["picked", "times"], ["y"]),
    ]
    f = load(nodes, {"x": FLOATS}, one=[1])
    for x in [[1, -1, 4], [-1, 2, 1], [3, 1, 2], [1, -1, 4]]:
        f(np.float32(x))
    assert pt.grad(lambda x: pt.sum(f(x)))(pt.asarray([1.0, -1, 4])).tolist() == [2, 0, 2]
    with pytest.raises(pt.TraceError, match=r"NonZero.*outside the compiled"):
        pt.compile(f)(pt.ones(3))


def test_outputs_share_no_memory(load):
    f = load(
        [node("Identity", ["x"], ["y"]), node("Identity", ["w"], ["z"])], {"x": FLOATS}, "yzxw", w=W
    )
    x = pt.ones(2)
    for result in f.model.run({"x": x}).values():
        result[...] = 0
    assert (x.tolist(), f.model.parameters["w"].tolist()) == ([1, 1], [2, 3])


def with_functions(main, *functions):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    graph = make_graph([main], {"x": FLOATS}, {"y": FLOATS})
    defined = [
        helper.make_function("local", name, ["a"], ["b"], nodes, opsets, **more)
        for name, nodes, more in functions
    ]
    return helper.make_model(graph, opset_imports=opsets, functions=defined, ir_version=9)


def test_functions_with_attributes(tmp_path):
    leaky = node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    twice = [
        node("Leak", ["a"], ["t"], domain="local", alpha=0.5),
        node("Leak", ["t"], ["b"], domain="local"),
    ]
    proto = with_functions(
        node("Twice", ["x"], ["y"], domain="local"),
        ("Leak", [leaky], {"attribute_protos": [helper.make_attribute("alpha", 0.25)]}),
        ("Twice", twice, {}),
    )
    model = pt.onnx.load(proto.SerializeToString())
    assert model.run({"x": np.float32([-8, 1])})["y"].tolist() == [-1, 1]
    model.save(tmp_path / "saved.onnx")
    assert onnx.load(tmp_path / "saved.onnx") == proto


def test_a_function_that_calls_itself_is_refused():
    proto = with_functions(
        node("F", ["x"], ["y"], domain="local"),
        ("F", [node("F", ["a"], ["b"], domain="local")], {}),
    )
    with pytest.raises(pt.FormatError, match="nested over 64 deep"):
        pt.onnx.load(proto.SerializeToString())
