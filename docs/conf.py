"""Sphinx's settings for the manual. `make docs` builds it."""

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import pufast

project, release = "pufast", pufast.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]

myst_heading_anchors = 3  # GitHub's, so that a link works there too
default_role = "py:obj"  # a name in backticks links to its description
autodoc_typehints = "none"  # the docstrings give the types
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, BaseException",
    "exclude-members": "get_metadata_routing, label_coef_, label_intercept_, "
    "set_fit_request, set_score_request",
}
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", f"pufast {release}"
html_show_copyright = html_copy_source = False


def link_public_names(app: Sphinx, page: nodes.document) -> None:
    """In the Markdown pages too, a public name in backticks becomes a link."""
    for code in [*page.findall(nodes.literal)]:
        name = code.astext().removeprefix("pufast.").partition("(")[0]
        is_public = name.partition(".")[0] in (*pufast.__all__, "datasets", "plot")
        if is_public and isinstance(code.parent, nodes.paragraph):
            target = {
                "refdomain": "py",
                "reftype": "obj",
                "reftarget": f"pufast.{name}",
            }
            code.replace_self(pending_xref("", code.deepcopy(), **target))


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", link_public_names)
