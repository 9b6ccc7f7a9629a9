"""Running the code of the manual's pages."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Code, then perhaps what it prints or the picture that it draws.
BLOCK = re.compile(
    r"```python\n(?P<code>.*?)```\n(?:\n```text\n(?P<output>.*?)```|\n!\[[^]]*]\((?P<image>.*?)\))?",
    re.DOTALL,
)


def run_page(page):
    """Run each block of code in turn, and yield it with what it printed."""
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        with contextlib.chdir(ROOT), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        yield block, printed.getvalue()
        plt.close("all")
