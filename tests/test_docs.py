"""The manual's code runs and prints what it says, and its links lead somewhere."""

import inspect
import re

import pandas as pd
import pytest
import xarray as xr

from pages import PAGES, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_code_runs(page):
    ran = list(run_page(page))
    assert len(ran) == page.read_text(encoding="utf-8").count("```python")
    for block, printed in ran:
        assert printed.split() == (block["output"] or "").split()


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("container", [pd.Series, pd.DataFrame, xr.DataArray])
def test_every_public_method_has_an_example(container):
    for name, method in inspect.getmembers(container.fdpv, inspect.isfunction):
        assert name.startswith("_") or {"Returns", "Examples", ">>>"} <= set(method.__doc__.split())
