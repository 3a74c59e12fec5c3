import numpy as np
import plait as pt
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def restore_settings():
    threads, printing = pt.get_num_threads(), pt.get_printoptions()
    yield
    pt.set_num_threads(threads)
    pt.set_printoptions(**printing)
    pt.set_default_float(pt.float32)
