"""The code in the documentation runs."""

import doctest
import pkgutil
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import pufast

ROOT = Path(__file__).parents[2]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if PYTHON_BLOCK.search(page.read_text(encoding="utf-8"))
]


def docstring_examples():
    """Those of the public modules, and of the private ones that they load."""
    for module in pkgutil.walk_packages(pufast.__path__, "pufast."):
        public = not any(part.startswith("_") for part in module.name.split("."))
        if public:
            import_module(module.name)
    return [
        test
        for name, module in sorted(sys.modules.items())
        if name.partition(".")[0] == "pufast"
        for test in doctest.DocTestFinder().find(module, globs={})
        if test.examples
    ]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    """The blocks of a page run in order, sharing their variables."""
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # for true line numbers
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("example", docstring_examples(), ids=lambda test: test.name)
def test_docstring(example):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(example).failed == 0


@pytest.mark.parametrize("module", ["", ".datasets", ".kernels", ".metrics", ".plot"])
def test_the_reference_lists_every_public_name(module):
    reference = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    for name in import_module(f"pufast{module}").__all__:
        assert re.search(rf"`(pufast\.)?{name}[`(]", reference), name


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
