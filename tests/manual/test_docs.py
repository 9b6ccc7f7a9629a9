"""The manual's code runs and prints what it says, its links lead somewhere, and it is complete."""

import inspect
import re
import typing

import pandas as pd
import pytest
import xarray as xr

from pages import PAGES, ROOT, run_page

MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
each_container = pytest.mark.parametrize("container", [pd.Series, pd.DataFrame, xr.DataArray])


def public_methods(container):
    members = inspect.getmembers(container.fdpv, inspect.isfunction)
    return {name: method for name, method in members if not name.startswith("_")}


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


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


def test_each_picture_in_the_gallery_is_made_by_the_call_under_it():
    cards = re.findall(r"  !\[.*]\((.*)\)\n\n.*\n\n  `(.*)`", text_of("index.md"))
    assert len(cards) == text_of("index.md").count("- **[")
    for image, call in cards:
        drawn = re.compile(rf"```\n\n!\[.*]\({image}\)")
        section = next(filter(drawn.search, MANUAL.split("\n## ")))
        assert f".fdpv.{call}" in section, image


@each_container
def test_every_public_method_has_an_example(container):
    for method in public_methods(container).values():
        assert {"Returns", "Examples", ">>>"} <= set(method.__doc__.split())


@each_container
def test_the_reference_lists_every_public_method(container):
    listed = re.findall(
        rf"^ +{container.__name__}\.fdpv\.(\w+)$", text_of("reference.md"), re.MULTILINE
    )
    assert sorted(listed) == sorted(public_methods(container))


@each_container
def test_every_argument_is_described(container):
    for name, method in public_methods(container).items():
        lines = re.findall(r"^([\w*, ]+?)(?: : .*)?\n    ", inspect.getdoc(method), re.MULTILINE)
        described = set(", ".join(lines).split(", "))
        arguments = dict(inspect.signature(method).parameters)
        options = arguments.pop("options", None)
        assert arguments.keys() - {"self"} <= described, name
        if options and "**options" not in described:
            accepted = typing.get_args(options.annotation)[0].__optional_keys__
            # fitted and plot share their options with regression, but report no slope.
            assert accepted - described <= ({"slope_per"} if name in ("fitted", "plot") else set())


def listed_constants():
    tables = re.findall(r"^\| Constant \|.*?(?:\n\n|\Z)", MANUAL, re.MULTILINE | re.DOTALL)
    cells = re.findall(r"^\| (`.*?) \|", "".join(tables), re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def source_of(*folders):
    paths = (path for name in folders for path in (ROOT / "fdpv_accessor" / name).rglob("*.py"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def test_the_listed_constants_exist():
    assert len(listed_constants()) > 50
    assert not listed_constants() - set(re.findall(r"\w+", source_of(".")))


def test_the_constants_of_the_tests_and_the_noise_are_listed():
    assigned = re.findall(
        r"^([A-Z][A-Z_, ]+) = [\d.]", source_of("inference", "noise"), re.MULTILINE
    )
    numerical = {"TEST_WORK", "SITES_PER_TILE", "FINEST", "SMALLEST", "LARGEST"}
    assert set(", ".join(assigned).split(", ")) - listed_constants() == numerical
