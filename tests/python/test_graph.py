"""The graph toolkit."""

import subprocess
import xml.etree.ElementTree as ElementTree

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose

X = pt.asarray([[0.5, -1.0], [2.0, 0.25]])


def diamond(x):
    a = pt.exp(x)
    return pt.sin(a) + pt.sum(a, axis=0)


def test_nodes_and_links():
    graph = pt.trace(diamond, X)
    [exp], [total] = graph.functions("exp"), graph.functions("sum")
    [value] = exp.outputs
    assert (value.kind, value.dtype, value.shape, value.device) == (
        "value",
        pt.float32,
        (2, 2),
        "cpu",
    )
    assert (exp.inputs, value.inputs) == (graph.inputs, [exp])
    assert [user.op for user in value.outputs] == ["sin", "sum"]
    assert total.op_attributes == {"axes": (0,)}
    exp.name = "mine"
    assert graph.node("mine") == graph.node(exp.id) == exp
    with pytest.raises(ValueError, match="already named"):
        total.name = "mine"
    exp["cost"] = 3
    assert (exp["cost"], "cost" in total) == (3, False)
    with pytest.raises(TypeError, match="is a function, not a value"):
        _ = exp.shape


def test_walks():
    graph = pt.trace(diamond, X)

    def ops(nodes):
        return [node.op for node in nodes if node.op]

    assert ops(graph.depth_first(graph.inputs)) == ["exp", "sin", "add", "sum", "reshape"]
    assert ops(graph.breadth_first(graph.inputs)) == ["exp", "sin", "sum", "add", "reshape"]
    assert ops(graph.breadth_first(graph.outputs, towards="inputs"))[:2] == ["add", "sin"]


def test_edits_reach_the_next_run():
    graph = pt.trace(diamond, X)
    assert_allclose(graph.run(X)[0], diamond(X))
    [exp], [sin] = graph.functions("exp"), graph.functions("sin")
    with pytest.raises(pt.ShapeError, match="replacement"):
        graph.replace(exp, lambda x: x[0])
    with pytest.raises(ValueError, match="in use"):
        graph.erase(exp)
    [square] = graph.replace(exp, lambda x: x * x)
    graph.replace(square, lambda x: x + 1)
    graph.replace_uses(sin.outputs[0], graph.inputs[0])
    graph.verify()
    assert_allclose(graph.run(X)[0], X + pt.sum(X * X + 1, axis=0))
    graph.remove_unused()
    assert (exp in graph, sin in graph) == (False, False)
    with pytest.raises(ValueError, match="may have been deleted"):
        _ = sin.inputs


def test_replacing_a_value_by_its_descendant_makes_no_cycle():
    graph = pt.trace(diamond, X)
    [negated] = graph.add(pt.negative, graph.inputs)
    graph.replace_uses(graph.inputs[0], negated)
    assert_allclose(graph.run(X)[0], diamond(-X))


@pytest.mark.parametrize("rewrite", [lambda graph: graph, pt.Graph.simplified, pt.Graph.fused])
def test_a_graph_keeps_captures_writes_and_derivatives(rewrite):
    weight, count = pt.ones(2), pt.zeros(())

    def f(x):
        count[...] += 1
        return pt.sum(pt.stop_gradient(x) * x * weight)

    graph = rewrite(pt.trace(f, X))
    weight[...] = 3
    assert_allclose(pt.grad(lambda x: graph.run(x)[0])(X), 3 * X)
    assert float(count) == 1


def test_a_block_that_needs_its_own_output():
    graph = pt.trace(lambda x: (lambda a: pt.sin(a) + pt.cos(a))(pt.exp(x)), X)
    blocks = graph.partition(lambda node: node.op != "cos")
    assert [block.subgraph.op_names() for block in blocks] == [["exp", "sin"], ["add"]]


def test_two_blocks_that_need_each_other():
    def f(x):
        a, b = pt.exp(x), pt.sin(x)
        return a + b, b * a

    graph = pt.trace(f, X)
    blocks = [
        block
        for ops in [("exp", "add"), ("sin", "multiply")]
        for block in graph.partition(lambda node, ops=ops: node.op in ops)
    ]
    assert [block.subgraph.op_names() for block in blocks] == [
        ["exp", "add"],
        ["sin"],
        ["multiply"],
    ]


def test_a_runner_gets_elements():
    graph, seen = pt.trace(diamond, X), []
    [block] = graph.partition(lambda node: node.op == "exp")

    def runner(x):
        seen.append(np.asarray(x))
        return np.exp(seen[-1])

    block.set_runner(runner)
    for x in X, X.T:
        assert_allclose(graph.run(x)[0], diamond(x), rtol=1e-6)
    assert_allclose(seen, [X, X.T])
    assert_allclose(
        pt.grad(lambda x: pt.sum(graph.run(x)[0]))(X),
        pt.grad(lambda x: pt.sum(diamond(x)))(X),
        rtol=1e-5,
    )
    block.set_runner(lambda x: x[0])
    with pytest.raises(pt.ShapeError, match="result 0 of the runner"):
        graph.run(X)


def test_passes(tmp_path):
    graph = pt.trace(lambda x: pt.exp(x) * pt.exp(x), X)
    passes = (
        pt.PassManager()
        .add("simplify")
        .add("../mine", lambda graph: graph.replace(graph.outputs[0], pt.log))
        .add("fuse")
    )
    assert [name for name, _ in passes.run(graph, tmp_path)] == ["simplify", "../mine", "fuse"]
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "1-simplify.dot",
        "2-___mine.dot",
        "3-fuse.dot",
    ]
    assert graph.op_names() == ["exp", "multiply", "log"]

    def break_a_block(graph):
        inner = graph.outputs[0].inputs[0].subgraph
        inner.outputs = inner.add(pt.sum, inner.outputs)

    with pytest.raises(pt.ShapeError, match='pass "bad": value'):
        pt.PassManager().add("bad", break_a_block).run(graph)


def test_any_name_stays_text_in_dot():
    graph = pt.trace(diamond, X).fused()
    name = 'a"]; x -> y [label="\\N &lt; <b> {é} \\'
    graph.inputs[0].name = name
    graph.outputs[0].inputs[0].name = name + "2"
    svg = ElementTree.fromstring(
        subprocess.check_output(["dot", "-Tsvg"], input=graph.to_dot().encode())
    )
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert {name, name + "2", "float32 (2, 2)"} <= set(texts)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: pt.tanh(a * b),
    lambda a, b: pt.sin(a @ b),
    lambda a, b: a.T - 1,
    lambda a, b: a - pt.mean(b, axis=0),
    lambda a, b: pt.where(a > 0, b, pt.max(a, axis=1, keepdims=True)),
    lambda a, b: pt.concat([a, b])[::2],
    lambda a, b: pt.cond(a[0, 0] > 0, lambda: a, lambda: -b),
]


def assert_acyclic(graph):
    done = set()
    for node in graph.topological_order():
        assert done.issuperset(node.inputs)
        done.add(node)
    assert done.issuperset(graph.outputs)
    graph.verify()


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed):
    rng = np.random.default_rng(seed)
    plan = [(rng.choice(STEPS), *rng.integers(i + 1, size=2)) for i in range(30)]

    def f(x):
        values = [x]
        for step, a, b in plan:
            values.append(step(values[a], values[b]))
        return values[-8:]

    x = pt.asarray(rng.normal(size=(5, 5)))
    graph = pt.trace(f, x)
    fused = graph.fused()
    for share in 0.5, 0.8:
        graph.partition(lambda _, share=share: rng.random() < share)
    for each in graph, fused:
        assert_acyclic(each)
        assert_allclose(each.run(x), f(x), atol=1e-12)
    assert_allclose(pt.compile(f)(x), f(x), atol=1e-12)
