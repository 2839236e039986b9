"""Print each dependency, pinned to the oldest release that pyproject.toml allows.

With the argument `build`, print the build's requirements instead.
"""

import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    table, key = {
        (): ("project", "dependencies"),
        ("build",): ("build-system", "requires"),
    }[tuple(sys.argv[1:])]
    for requirement in tomllib.loads(text)[table][key]:
        name, floor = requirement.split(">=")
        print(f"{name}=={floor}")
