"""Sphinx's settings. tools/docs.sh builds the site, and contents.yml orders its pages."""

import re
from pathlib import Path

from sphinx.util import logging

import gles_backend

project = html_title = "gles-backend"
release = gles_backend.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx_external_toc",
    "sphinxcontrib.programoutput",
]
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
external_toc_path = "docs/contents.yml"
nitpicky = True
myst_heading_anchors = 3  # the same anchors as GitHub's
smartquotes = False  # it would make a dash of the hyphens in --help

autodoc_typehints = "none"
autodoc_default_options = {"members": True, "imported-members": True, "inherited-members": True}
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_show_sphinx = html_copy_source = False


def skip_foreign(app, what, name, obj, skip, options):
    """NumPy's dtypes and the methods of `Exception` have their own manuals."""
    is_foreign = callable(obj) and not str(getattr(obj, "__module__", "")).startswith(
        "gles_backend"
    )
    return is_foreign or None


def mark_code(app, what, name, obj, options, lines):
    """Docstrings put code between single backticks, where reStructuredText wants two."""
    lines[:] = re.sub(r"`([^`]+)`", r"``\1``\\ ", "\n".join(lines)).split("\n")


def require_public_names(app, env):
    listed = (Path(app.srcdir) / "tests/data/api.txt").read_text()
    for name in sorted(set(re.findall(r"^gb\.([\w.]+)", listed, re.M))):
        if f"gles_backend.{name}" not in env.domains["py"].objects:
            logging.getLogger(__name__).warning("the API reference lacks gb.%s", name)


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", mark_code)
    app.connect("env-check-consistency", require_public_names)
