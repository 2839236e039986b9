"""Imports point down the layers, in Python and in Cython."""

import re
from pathlib import Path

import pytest

import pufast

PACKAGE = Path(pufast.__file__).parent
# From the top. A module may import its own package, and anything on a later line.
LAYERS = [
    ["__init__"],
    ["_io", "_export", "plot", "_config"],
    ["_queries", "_review"],
    ["_estimators"],
    ["_reports"],
    ["_audit"],
    ["_population"],
    ["_counts"],
    ["_result"],
    ["_smooth"],
    ["_plan"],
    ["_rules", "metrics", "_columns"],
    ["kernels", "datasets", "_selection"],
    ["_data", "_inference"],
    ["_solvers"],
    ["_objective"],
    ["_penalties"],
    ["_design", "cython_kernels"],
    ["_loss"],
    ["_kernels"],
    ["_theta"],
    ["_docstrings", "_threads", "_types", "_version", "_warnings"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
DOCUMENTED = {"sklearn.utils._safe_indexing"}  # public, despite the underscore
SOURCES = sorted(
    path
    for suffix in ("py", "pyi", "pyx", "pxd", "pxi")
    for path in PACKAGE.rglob(f"*.{suffix}")
)
STATEMENT = re.compile(
    r"^[ \t]*(?:from +(\S+) +)?c?import +(\([^)]*\)|[^\n#]*)", re.MULTILINE
)


def imported(text):
    """The full name of everything that a source imports, at any indentation."""
    for module, names in STATEMENT.findall(re.sub(r'(?s)""".*?"""', "", text)):
        for name in re.sub(r"#.*|[()]", "", names).split(","):
            if name.strip():
                yield f"{module}.{name.split()[0]}" if module else name.split()[0]


def test_every_form_of_import_is_seen():
    text = (
        "cimport a.b as c, d\nif x:\n    from e cimport (\n  f,  # g\n  h as i,\n)\n"
        '"""\nimport j\n"""\nfrom . import k\n'
    )
    assert list(imported(text)) == ["a.b", "d", "e.f", "e.h", "..k"]


@pytest.mark.parametrize("layer", sorted(DEPTH))
def test_imports_point_down(layer):
    faults = []
    for source in (source for source in SOURCES if layer_of(source) == layer):
        for name in imported(source.read_text(encoding="utf-8")):
            package, target, *_ = *name.split("."), "__init__"
            if package == "pufast":
                allowed = target == layer or DEPTH.get(target, 0) > DEPTH[layer]
            else:  # no relative imports, and nothing private from scikit-learn
                private = package == "sklearn" and "._" in name
                allowed = package and (not private or name in DOCUMENTED)
            if not allowed:
                faults.append(f"{source.relative_to(PACKAGE)} imports {name}")
    assert faults == []


def test_every_module_has_a_layer():
    assert {layer_of(source) for source in SOURCES} == DEPTH.keys()


def layer_of(source):
    return source.relative_to(PACKAGE).parts[0].partition(".")[0]
