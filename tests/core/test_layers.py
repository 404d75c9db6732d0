import ast
import re
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import geoship

ROOT = Path(geoship.__file__).parent
LAYERS = [
    "errors bars hulls tiling fog cards passes heads looks layers",
    "models scene output flags datasets networks merge",
    "backends",
    "detection fogging evaluation ais report",
    "training",
    "cli __main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}


def imports():
    for path in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom) and path != ROOT / "__init__.py":
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT).with_suffix("").parts, (prefix + alias.name).split(".")


def test_imports_never_go_up():
    own = [(home, name) for home, name in imports() if name[0] == "geoship" and name[1:] not in ([], ["__version__"])]
    assert not [(home, name) for home, name in own if HEIGHT[name[1]] > HEIGHT[home[0]]]


def test_no_two_modules_import_each_other_even_lazily():
    needs = defaultdict(set)
    for home, name in imports():
        if name[0] == "geoship":
            module = name[1:] if ROOT.joinpath(*name[1:]).with_suffix(".py").exists() else name[1:-1]
            needs[home].add(tuple(module))
    assert len(list(TopologicalSorter(needs).static_order())) > 100


def test_only_the_networks_the_trainer_and_the_gpu_path_import_torch():
    homes = {home for home, name in imports() if name[0] == "torch" and home[0] not in ("networks", "training")}
    assert homes == {("backends", "torch"), ("detection", "devices")}


def test_every_library_that_is_imported_is_declared():
    """In a developer's environment torch brings many libraries that a plain install lacks."""
    project = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = {re.split("[<>=]", line)[0] for line in project["dependencies"] + extras["torch"] + extras["shoreline"]}
    providers = packages_distributions()
    used = {name[0] for _, name in imports()} - sys.stdlib_module_names - {"geoship"}
    assert not {name for name in used if not {each.lower().replace("_", "-") for each in providers[name]} & declared}
