import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fdpv_accessor  # noqa: F401
from signals import MODELS

pytest.register_assert_rewrite("cases")
plt.switch_backend("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(params=MODELS)
def model(request):
    return request.param


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
