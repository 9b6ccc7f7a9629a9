"""`model="meanvar"` where the spreads differ many times over, as those of heart rhythms do."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from signals import white


def test_a_loud_stretch_does_not_hide_a_change_between_quiet_ones(rng):
    spreads = np.repeat([1, 3, 1, 300, 1], 400)
    table = pd.Series(spreads * white(rng, 2000)).fdpv.segment(model="meanvar")
    assert_allclose(table.query("significant")["start_pos"], [400, 800, 1200, 1600], atol=30)
