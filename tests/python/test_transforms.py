"""Forward mode, Jacobians, `vmap`, rules of the user's own, and their nestings."""

import itertools
from functools import reduce

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal

either_way = pytest.mark.parametrize("wrap", [lambda f: f, pt.compile], ids=["eager", "compiled"])

# Each turns a function of one number into another, and says whether that is its derivative.
TRANSFORMS = {
    "grad": (pt.grad, 1),
    "jvp": (lambda f: lambda x: pt.jvp(f, (x,), (1.0,))[1], 1),
    "vjp": (lambda f: lambda x: pt.vjp(f, x)[1](1.0)[0], 1),
    "jacobian": (pt.jacobian, 1),
    "jacfwd": (pt.jacfwd, 1),
    "compile": (pt.compile, 0),
    "checkpoint": (pt.checkpoint, 0),
    "vmap": (lambda f: lambda x: pt.vmap(f)(pt.stack([2 * x, x]))[1], 0),
    "cond": (lambda f: lambda x: pt.cond(x > 0, f, pt.cos, x), 0),
    "scan": (lambda f: lambda x: pt.scan(lambda c, _: (c + x / 2, f(c)), 0 * x, length=3)[1][2], 0),
    "while_loop": (
        lambda f: (
            lambda x: pt.while_loop(
                lambda c: c[0] < x / 2, lambda c: (c[0] + x, f(c[1])), (0 * x, x), 3
            )[1]
        ),
        0,
    ),
}


@pytest.mark.parametrize("outer", TRANSFORMS)
def test_every_nesting(outer):
    rate = pt.asarray(np.array(1.5))
    for names in itertools.product([outer], TRANSFORMS, TRANSFORMS):
        f = reduce(
            lambda f, name: TRANSFORMS[name][0](f), names[::-1], lambda x: pt.exp(rate * x) * x
        )
        order = sum(TRANSFORMS[name][1] for name in names)
        expected = np.exp(1.5 * 0.7) * (1.5**order * 0.7 + order * 1.5 ** (order - 1))
        assert float(f(pt.asarray(np.array(0.7)))) == pytest.approx(expected, rel=1e-12), names


@either_way
def test_levels_are_not_confused(wrap):
    def forward(f):
        return lambda x: pt.jvp(f, (x,), (1.0,))[1]

    for outer, inner in itertools.product([pt.grad, forward], repeat=2):
        f = outer(lambda x, inner=inner: x * inner(lambda y: x + y)(x * 0 + 2))
        assert float(wrap(f)(pt.asarray(3.0))) == 1


def test_if_on_a_value():
    def f(x):
        return x**2 if x > 0 else -x

    assert float(pt.grad(f)(3.0)) == float(pt.jvp(f, (3.0,), (1.0,))[1]) == 6
    for g in (pt.compile(f), pt.vmap(f)):
        with pytest.raises(pt.TraceError, match="`cond`"):
            g(pt.ones(1))


def test_jvp_and_vjp_of_nested_values():
    def f(tree, scale):
        return {"y": tree["a"] * tree["b"] * scale, "n": pt.asarray(1.0)}, "aux"

    tree = {"a": pt.asarray([1.0, 2]), "b": 3.0}
    out, tangent, aux = pt.jvp(f, (tree, 2.0), ({"b": 1.0, "a": np.zeros(2)}, 0.0), has_aux=True)
    assert (out["y"].tolist(), tangent["y"].tolist(), float(tangent["n"]), aux) == (
        [6, 12],
        [2, 4],
        0,
        "aux",
    )
    out, pull_back, _ = pt.vjp(f, tree, 2.0, has_aux=True)
    assert out["y"].grad_ids() == []
    for scale in (1, 2):
        of_tree, of_scale = pull_back({"n": None, "y": scale * pt.ones(2)})
        assert (of_tree["a"].tolist(), float(of_scale)) == ([6 * scale] * 2, 9 * scale)
    with pytest.raises(pt.ShapeError, match=r"got float32 \(3,\) in the place of float32 \(2,\)"):
        pull_back({"n": None, "y": pt.ones(3)})
    with pytest.raises(TypeError, match="other keys"):
        pull_back({"m": None, "y": pt.ones(2)})


@either_way
@pytest.mark.parametrize("jacobian", [pt.jacobian, pt.jacfwd])
def test_jacobians_are_nested_as_the_result_and_then_the_arguments(rng, wrap, jacobian):
    w, x = rng.normal(size=(2, 3)), rng.normal(size=3)
    found = wrap(jacobian(lambda w, x: {"y": w @ x, "z": pt.sum(x)}, (0, 1)))(w, x)
    assert_allclose(found["y"][0], np.einsum("ij,k->ijk", np.eye(2), x))
    assert_allclose(found["y"][1], w)
    assert_array_equal(found["z"][0], np.zeros((2, 3)))
    assert_array_equal(found["z"][1], np.ones(3))
    assert jacobian(pt.exp)(pt.zeros(0)).shape == (0, 0)


@either_way
def test_hessian(rng, wrap):
    a, x = rng.normal(size=(4, 4)), rng.normal(size=4)
    assert_allclose(
        wrap(pt.hessian(lambda x: x @ a @ x + pt.sum(x**3)))(x), a + a.T + np.diag(6 * x)
    )


def test_vmap_is_not_a_loop():
    graph = pt.trace(
        pt.vmap(lambda x, w: pt.tanh(w @ x), (0, None)), pt.ones((50, 3)), pt.ones((4, 3))
    )
    assert graph.op_names().count("matmul") == graph.op_names().count("tanh") == 1


@either_way
def test_vmap_axes(rng, wrap):
    a, b = rng.normal(size=(2, 5)), rng.normal(size=2)

    def f(tree, scale, *, shift):
        return tree["a"] * tree["b"] * scale + shift, pt.sum(tree["b"])

    mapped = pt.vmap(f, ({"b": None, "a": 1}, None), (1, None))
    first, second = wrap(mapped)({"a": a, "b": b}, 2.0, shift=np.arange(5.0))
    assert_allclose(first, a * b[:, None] * 2 + np.arange(5))
    assert_allclose(second, b.sum())
    assert wrap(pt.vmap(pt.vmap(pt.matmul, (None, 0)), (0, None)))(a, a[:1]).shape == (2, 1)
    assert wrap(pt.vmap(pt.exp))(pt.zeros((0, 3))).shape == (0, 3)


def test_vmap_refuses():
    with pytest.raises(pt.ShapeError, match="maps over 2 lanes, but axis 0 of \\(3,\\) has 3"):
        pt.vmap(pt.add)(pt.ones(2), pt.ones(3))
    with pytest.raises(ValueError, match="needs an array to map over"):
        pt.vmap(pt.exp, None)(pt.ones(2))
    with pytest.raises(ValueError, match="out_axes cannot be none"):
        pt.vmap(pt.exp, out_axes=None)(pt.ones(2))
    total = pt.zeros(())
    with pytest.raises(ValueError, match="write different values"):
        pt.vmap(total.fill)(pt.ones(2))
    w = pt.ones(()).require_grad()
    with pytest.raises(pt.GradientError, match="Use the transform"):
        pt.vmap(lambda x: (w * x).backward())(pt.ones(2))
    assert (float(total), w.grad) == (0, None)


@either_way
def test_vmap_writes_to_its_arguments(wrap):
    def f(row, i):
        row[i] += 1

    x = pt.zeros((3, 2))
    wrap(pt.vmap(f, (1, 0)))(x, pt.asarray([2, 0]))
    assert x.tolist() == [[0, 1], [0, 0], [1, 0]]


@either_way
def test_random_numbers_under_vmap(wrap):
    keys = pt.random.split(pt.random.key(0), 3)
    for draw in (lambda k: pt.random.normal(70, key=k), lambda k: pt.random.permutation(9, key=k)):
        assert_array_equal(wrap(pt.vmap(draw))(keys), [draw(key) for key in keys])
    noise = wrap(pt.vmap(pt.vmap(lambda x: x + pt.random.uniform(()))))
    drawn = np.concatenate([noise(pt.zeros((3, 4))) for _ in range(2)])
    assert len(np.unique(drawn)) == 24


@either_way
def test_checkpoint_draws_the_same_numbers_again(wrap):
    def f(x):
        return pt.sum(x * pt.random.normal(x.shape))

    both = wrap(pt.value_and_grad(pt.checkpoint(f)))
    results = [both(np.arange(5.0)) for _ in range(2)]
    for value, gradient in results:
        assert float(value) == pytest.approx(float(gradient @ np.arange(5.0)))
    assert float(results[0][0]) != float(results[1][0])


def test_checkpoint_keeps_only_its_inputs():
    def block(x):
        return reduce(lambda x, _: pt.sin(x @ w), range(8), x)

    def held(f):
        before = pt.memory_stats().bytes_in_use
        y = f(x)
        return (pt.memory_stats().bytes_in_use - before) / y.nbytes

    w, x = pt.eye(64), pt.ones((8192, 64)).require_grad()
    assert held(pt.checkpoint(block)) < 2 < 8 < held(block)


@pt.custom_jvp
def softplus(x):
    return pt.log1p(pt.exp(x))


@softplus.defjvp
def softplus_rule(primals, tangents):
    return softplus(*primals), tangents[0] * (1 - 1 / (1 + pt.exp(primals[0])))


@pt.custom_vjp
def scaled_exp(x, scale):
    return scale * pt.asarray(np.e, x.dtype) ** pt.stop_gradient(x)


scaled_exp.defvjp(
    lambda x, scale: (scaled_exp(x, scale), (scaled_exp(x, scale), scale)),
    lambda kept, g: (g * kept[0], pt.sum(g * kept[0]) / kept[1]),
)

INNER = {
    "plain": lambda f: f,
    "compiled": pt.compile,
    "checkpointed": pt.checkpoint,
    "mapped": lambda f: lambda x, *rest: pt.vmap(f, [0] + [None] * len(rest))(x, *rest),
    "scanned": lambda f: lambda xs, *rest: pt.scan(lambda _, x: (None, f(x, *rest)), None, xs)[1],
}


@either_way
@pytest.mark.parametrize("inner", INNER)
def test_custom_rules_hold_under_every_transform(rng, wrap, inner):
    slope = wrap(pt.grad(lambda x: pt.sum(INNER[inner](softplus)(x))))
    assert slope(pt.asarray([0.0, 100])).tolist() == [0.5, 1]
    pt.check_grads(wrap(INNER[inner](softplus)), (rng.normal(size=3),))
    pt.check_grads(wrap(INNER[inner](scaled_exp)), (rng.normal(size=3), np.array(2.0)))


@either_way
def test_a_rule_with_plain_arguments_and_captured_arrays(wrap):
    def loss(x, w):
        clipped = pt.custom_vjp(lambda limit, x: x * w, nondiff_argnums=(0,))
        clipped.defvjp(
            lambda limit, x: (x * w, None), lambda limit, _, g: (pt.clip(g, -limit, limit),)
        )
        return pt.sum(10 * clipped(2, x=x))

    assert [g.tolist() for g in wrap(pt.grad(loss, (0, 1)))(pt.ones(2), pt.ones(()))] == [
        [2, 2],
        20,
    ]


@either_way
def test_a_linear_function_may_be_its_own_rule(wrap):
    running = pt.custom_jvp(lambda x: pt.cumsum(x))
    running.defjvp(lambda primals, tangents: (running(*primals), running(*tangents)))
    assert wrap(pt.grad(lambda x: pt.sum(running(x))))(pt.ones(3)).tolist() == [3, 2, 1]


def test_a_rule_may_leave_plait():
    calls = []
    sine = pt.custom_vjp(lambda x: np.sin(np.asarray(x)))
    sine.defvjp(
        lambda x: (sine(x), calls.append(x) or np.cos(np.asarray(x))), lambda cos, g: (g * cos,)
    )
    assert_allclose(pt.grad(lambda x: pt.sum(sine(x)))(np.arange(3.0)), np.cos(np.arange(3)))
    assert len(calls) == 1


def test_residuals_survive_a_recorded_write():
    square = pt.custom_vjp(pt.square)
    square.defvjp(lambda x: (square(x), x), lambda x, g: (2 * x * g,))

    def f(x):
        inner = x + 0
        y = square(inner)
        inner += 100
        return y

    assert float(pt.grad(f)(3.0)) == 6


def test_bad_rules_are_refused():
    f = pt.custom_vjp(lambda x: x)
    with pytest.raises(TypeError, match="not been given its rule"):
        f(1.0)
    f.defvjp(lambda x: (x, None), lambda _, g: g)
    with pytest.raises(TypeError, match="got an array in the place of a tuple of 1"):
        pt.grad(f)(1.0)
    noisy = pt.custom_jvp(lambda x: x * pt.random.normal(()))
    noisy.defjvp(lambda primals, tangents: (noisy(*primals), tangents[0]))
    with pytest.raises(ValueError, match="Pass a key"):
        pt.grad(noisy)(1.0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_checker_finds_missing_and_wrong_derivatives(dtype):
    x = np.array([0.3, 1.2], dtype)
    pt.check_grads(lambda a, b, n: pt.sin(a) * b**n, (x, x, 3))
    with pytest.raises(pt.GradientError, match="derivative for array 1 is missing"):
        pt.check_grads(lambda a, b: a * pt.stop_gradient(b), (x, x))
    sine = pt.custom_jvp(pt.sin)
    sine.defjvp(lambda p, t: (sine(*p), t[0] * pt.cos(pt.stop_gradient(p[0]))))
    pt.check_grads(sine, (x,), order=1)
    with pytest.raises(pt.GradientError, match=r"derivative of the .* is missing"):
        pt.check_grads(sine, (x,))
    sine.defjvp(lambda p, t: (sine(*p), 1.3 * t[0] * pt.cos(p[0])))
    with pytest.raises(pt.GradientError, match="is wrong"):
        pt.check_grads(sine, (x,), order=1)


@either_way
def test_debug_nans_names_the_first_op(wrap):
    def in_a_loop(x):
        return pt.scan(lambda c, _: (pt.log(c) + 1, None), x, length=4)[0]

    x = pt.asarray(0.5)
    for f, text in [
        (lambda x: pt.exp(pt.sqrt(-x)), "^sqrt made"),
        (in_a_loop, "^log made"),
        (pt.grad(lambda x: 0 * pt.sqrt(x - 0.5)), "derivative of sqrt: multiply made"),
        (lambda x: pt.nn.softmax(x[None] * pt.inf), "softmax: subtract made"),
    ]:
        assert pt.isnan(wrap(f)(x)).all()
        with pt.debug_nans(), pytest.raises(FloatingPointError, match=text):
            wrap(f)(x)
    with pt.debug_nans():
        assert pt.isnan(pt.asarray(pt.nan) + 1)
        assert float(wrap(pt.grad(in_a_loop))(pt.asarray(1.0))) == 1
