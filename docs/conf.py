"""The manual as a site: `sphinx-build -W docs docs/_build`. Building it needs no network."""

import re

import fdpv_accessor  # registers the accessors, whose docstrings are the reference

project = "fdpv-accessor"
release = fdpv_accessor.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosectionlabel",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_autosummary_accessors",
    "sphinx_copybutton",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
nitpicky = True  # a cross-reference that leads nowhere is a warning

# The pages use the syntax that GitHub has for equations and for links to headings.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

# In a docstring, `name` is code, and :ref:`method:outliers` links to a heading of method.md.
default_role = "literal"
autosectionlabel_prefix_document = True
autodoc_typehints = "none"  # the docstrings give the types in words
toc_object_entries = False

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"  # prompts and output

METHOD_LINK = re.compile(r"\[`(\w+\.fdpv\.\w+)`]\(\.\./fdpv_accessor/[\w/]+\.py\)")


def link_methods(app, docname, source):
    """A link from a method's name leads to its source on GitHub, and to its page on the site."""
    source[0] = METHOD_LINK.sub(r"{py:meth}`.\1`", source[0])


def setup(app):
    app.connect("source-read", link_methods)
