"""Prints pip constraints that hold each dependency, and each extra that users install, to its least version."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [own for name, own in project["optional-dependencies"].items() if name not in ("test", "dev")]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        print(re.sub(r"\[.*\]", "", requirement).replace(">=", "==", 1))
