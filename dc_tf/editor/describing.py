"""A design as the page shows it."""

from typing import Any

from dc_tf.editor.bench import Bench, is_large
from dc_tf.editor.design import Nudge
from dc_tf.editor.downloads import FORMATS
from dc_tf.editor.meshes import Meshes
from dc_tf.errors import InputError
from dc_tf.geometry.colours import part_colours


def describe(bench: Bench, meshes: Meshes) -> dict[str, Any]:
    design, state = bench.design, bench.state
    names = bench.part_names(state)
    colours = [f"#{bytes(colour).hex()}" for colour in part_colours(len(names) + 1)[1:]]
    present, shelf = bench.choice(state), {id: bench.open(state.sources[id]) for id in state.shelf}
    shelved = {source.name for source in state.sources.values() if source.kind == "example"}
    shelved -= {source.name for id, source in state.sources.items() if id not in shelf}
    return _shape(bench, meshes) | {
        "title": design.title,
        "category": design.category,
        "canUndo": bool(design.past),
        "canRedo": bool(design.future),
        "parts": [
            _part(bench, name, name in present) | {"colour": colours[i]} for i, name in enumerate(names)
        ],
        "nextColour": colours[-1],
        "shelf": [
            {"id": id, "name": state.sources[id].name, "meshes": meshes.add(shape, shape.parts)}
            for id, shape in shelf.items()
        ],
        "pictures": [{"id": id, "name": picture.name} for id, picture in state.pictures.items()],
        "examples": [name for name in bench.library.example_names(design.category) if name not in shelved],
        "hosts": [(id, state.sources[id].name) for id in bench.hosts(state)],
        "formats": FORMATS,
        "isLarge": any(map(is_large, shelf.values())),
        "matchMaterials": state.match_materials,
        **{name: getattr(state, name) for name in ("host", "geometry", "height", "solid")},
    }


def _shape(bench: Bench, meshes: Meshes) -> dict[str, Any]:
    """If it cannot be built, the page still shows the shelf, and Undo still works."""
    try:
        shape = bench.built(bench.state)
    except InputError as error:
        return {"meshes": [], "size": (0, 0, 0), "unit": 1, "note": str(error)}
    return {
        "meshes": meshes.add(shape, shape.parts),
        "size": [float(side) for side in shape.size],
        "unit": float(shape.frame.size),  # The download's units in one of the project's.
        "note": "\n".join(bench.fitted(bench.state).notes),
    }


def _part(bench: Bench, name: str, is_present: bool) -> dict[str, Any]:
    state = bench.state
    pick, nudge = state.pick(name), state.nudges.get(name, Nudge())
    source = state.sources[pick.donor].name if pick.donor and is_present else "none"
    return {
        "name": name,
        "present": is_present,
        "drawable": name in bench.design.part_names,
        "source": source + ", moved" * (is_present and name in state.nudges),
        "moved": name in state.nudges,
        "donor": pick.donor,
        "end": pick.end,
        "share": pick.share,
        "shift": nudge.shift,
        "scale": nudge.scale,
    }
