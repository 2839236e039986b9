"""The code in the documentation runs, and its links lead somewhere."""

import doctest
import pkgutil
import re
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
from manual import combinations

import pufast

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
# Any block of text that follows shows what the code prints.
PYTHON_BLOCK = re.compile(r"(?ms)^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?")
FENCED_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
HEADING = re.compile(r"^#+ (.+)", re.MULTILINE)
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
PAGES = [
    page
    for page in [ROOT / "README.md", *MANUAL]
    if PYTHON_BLOCK.search(page.read_text(encoding="utf-8"))
]


def page_id(page):
    """Pages in different parts of the manual share file names."""
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """Those that GitHub gives to the headings. It numbers any repeats."""
    seen = Counter()
    for heading in HEADING.findall(prose(page)):
        slug = re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def outline(text):
    """Without its numbers, which rounding can change from one processor to another."""
    return re.sub(r"\d[\d,.]*", "0", text).split()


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
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_page(page, capsys):
    """The blocks of a page run in order, sharing their variables."""
    text = page.read_text(encoding="utf-8")
    for optional in re.findall(r"(?m)^import (onnxruntime|mlflow)", text):
        pytest.importorskip(optional)
    namespace = {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # for true line numbers
        exec(compile(padding + block[1], str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        assert block[2] is None or outline(printed) == outline(block[2])


@pytest.mark.parametrize("example", docstring_examples(), ids=lambda test: test.name)
def test_docstring(example):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(example).failed == 0


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), ROOT / "bench/README.md", *MANUAL], ids=page_id
)
def test_links_lead_somewhere(page):
    for path, anchor in LOCAL_LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), f"there is no {path}"
        assert not anchor or anchor in anchors(target), f"there is no {path}#{anchor}"


def test_the_manual_stays_short():
    words = sum(len(page.read_text(encoding="utf-8").split()) for page in MANUAL)
    assert len(MANUAL) <= 25
    assert words <= 25_000


def test_the_page_on_what_goes_with_what_follows_the_rules():
    written = combinations.PAGE.read_text(encoding="utf-8")
    assert written == combinations.page(), "run tests/manual/combinations.py"
