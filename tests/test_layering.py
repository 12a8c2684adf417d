"""Imports point one way, between folders and within them. WORKSPACE.md has the map."""

import ast
import graphlib
from pathlib import Path

import dc_tf

PACKAGE = Path(dc_tf.__file__).parent
# Each may import those before it.
LAYERS = [
    *("errors", "categories", "config", "outputs", "parallel", "hardware", "pretrained"),
    *("geometry", "io", "render", "fitting", "datasets", "metrics", "migrations", "saving"),
    *("kernels", "paper", "parts", "layers", "labelling", "hierarchy", "models", "training", "serving"),
    *("editing", "evaluation", "editor", "cli", "__main__"),
]
WITHOUT_TENSORFLOW = {"geometry", "io", "render", "fitting", "metrics"}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """Those inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


def layer(module):
    return LAYERS.index(module.split(".")[1]) if "." in module else -1


def test_no_folder_imports_a_later_one():
    pairs = [(module, other) for module in MODULES for other in imports(module) if other in MODULES]
    assert len(pairs) > 100 and [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({module: set(imports(module)) & set(MODULES) for module in MODULES})
    assert set(order.static_order()) == set(MODULES)


def test_geometry_needs_no_tensorflow():
    plain = [module for module in MODULES if "." in module and LAYERS[layer(module)] in WITHOUT_TENSORFLOW]
    heavy = ("tensorflow", "keras", "dc_tf.hardware", "dc_tf.saving")
    assert [(module, other) for module in plain for other in imports(module) if other.startswith(heavy)] == []
