import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose
from plait import nn, optim

either_way = pytest.mark.parametrize("wrap", [lambda f: f, pt.compile], ids=["eager", "compiled"])


def test_groups_have_their_own_settings_which_a_compiled_step_follows():
    a, b = pt.zeros(()), pt.zeros(())
    sgd = optim.SGD([{"params": [a]}, {"params": b, "lr": 4, "momentum": 0.5}], lr=1)
    step = pt.compile(lambda: sgd.step([pt.ones(()), pt.ones(())]))
    step()
    sgd.param_groups[0]["lr"] = 0.25
    sgd.param_groups[1]["momentum"] = 1
    step()
    assert (float(a), float(b), len(step.plans)) == (-1.25, -12, 1)


def test_bad_settings_are_refused():
    w = pt.zeros(2)
    for make, kind, text in [
        (lambda: optim.Adam([]), ValueError, "no parameters"),
        (lambda: optim.Adam([w, w]), ValueError, "given twice"),
        (lambda: optim.Adam([w], betas=(1, 0)), ValueError, "beta1 must be"),
        (lambda: optim.SGD([w], lr=-1), ValueError, "lr must be"),
        (lambda: optim.SGD([{"params": [w], "rate": 1}]), ValueError, "unknown option 'rate'"),
        (lambda: optim.SGD([[1.0]]), TypeError, "must be an array"),
        (lambda: optim.SGD([w]).step([pt.ones(3)]), pt.ShapeError, "its gradient has"),
    ]:
        with pytest.raises(kind, match=text):
            make()


@pytest.mark.parametrize("dtype", [pt.float16, pt.complex64], ids=str)
def test_adam_on_narrow_and_complex_parameters(dtype):
    goal = pt.asarray([0.5, -0.25], dtype) * (1 if dtype == pt.float16 else 1 + 1j)
    w = pt.zeros(2, dtype)
    adam = optim.Adam([w], lr=0.05)
    for _ in range(200):
        adam.step([(w - goal) * 1e-3])
    assert_allclose(w, goal, atol=0.01)


@either_way
def test_accumulated_gradients_equal_those_of_the_whole_batch(rng, wrap):
    model, x = nn.Linear(3, 2).to(pt.float64), rng.normal(size=(12, 3))
    expected = pt.grad(lambda p: pt.mean(nn.functional_call(model, p, x) ** 2))(
        model.trainable_parameters()
    )
    accumulate = wrap(lambda x: (pt.mean(model(x) ** 2) / 3).backward())
    for part in np.split(x, 3):
        accumulate(part)
    assert_allclose(model.weight.grad, expected["weight"])


@either_way
def test_clipping(wrap):
    a, b, unused = (pt.zeros(()).require_grad() for _ in range(3))
    (3 * a - 4 * b).backward()
    assert float(wrap(lambda: optim.clip_grad_norm_([a, b, unused], 2.5))()) == 5
    wrap(lambda: optim.clip_grad_value_([a, b, unused], 1.75))()
    assert (float(a.grad), float(b.grad), unused.grad) == (pytest.approx(1.5), -1.75, None)
    clipped, norm = wrap(optim.clip_by_global_norm)({"a": pt.asarray([3.0, 4])}, 10)
    assert (clipped["a"].tolist(), float(norm)) == ([3, 4], 5)


@either_way
@pytest.mark.parametrize(
    ("name", "arguments", "rates"),
    [
        ("StepLR", (2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        ("MultiStepLR", ([1, 3], 0.5), [1, 0.5, 0.5, 0.25, 0.25]),
        ("ExponentialLR", (0.5,), [1, 0.5, 0.25, 0.125, 0.0625]),
        ("LinearLR", (0.5, 1, 2), [0.5, 0.75, 1, 1, 1]),
        ("CosineAnnealingLR", (3, 0.4, 1), [0.5, 1, 0.6, 0.2, 0.6]),
        ("LambdaLR", (lambda count: 1 / (count + 1),), [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5]),
    ],
)
def test_schedules(wrap, name, arguments, rates):
    w = pt.zeros((), pt.float64)
    sgd = optim.SGD([w], lr=2)
    schedule = getattr(optim, name)(sgd, *arguments)
    step = wrap(lambda: (sgd.step([pt.ones_like(w)]), schedule.step(), -w)[-1])
    assert_allclose([step() for _ in rates], 2 * np.cumsum(rates))


@either_way
def test_lbfgs_finds_the_bottom_of_a_curved_valley(wrap):
    x = pt.full(10, -1.2, pt.float64).require_grad()

    @wrap
    def closure():
        loss = pt.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
        loss.backward()
        return loss

    lbfgs = optim.LBFGS([x])
    losses = [float(lbfgs.step(closure)) for _ in range(6)]
    assert losses == sorted(losses, reverse=True)
    assert_allclose(x, 1, atol=1e-6)
    with pytest.raises(pt.GradientError, match="must call backward"):
        lbfgs.step(lambda: pt.sum(x))
