"""The settings of the documentation site: `sphinx-build -W docs site`."""

import re

import simulator

project = "coopsense"
release = simulator.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "coopsense"
html_show_copyright = False
html_copy_source = False
myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"


def keep_bars(app, kind, name, value, options, lines):
    """In a docstring, |x| is a magnitude. Sphinx would take it for a substitution."""
    for place, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[place] = re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", line)


def hide_tuple_fields(app, kind, name, value, skip, options):
    """The docstring of a named tuple explains them already."""
    return skip or (value.__doc__ or "").startswith("Alias for field") or None


def setup(app):
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("autodoc-skip-member", hide_tuple_fields)
