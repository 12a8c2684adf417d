"""The 3D view of a session: the shelf along the top, and below it the design and the tree.

Each of them is an exhibit, a frame that holds meshes in the project's coordinates. Nodes are named by number,
so no user's text is in a path, and only the meshes that changed are sent again.
"""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from dc_tf.editing.decomposition import Decomposition
from dc_tf.editor.session import BUILT, Session, ShownTree
from dc_tf.geometry.colours import part_colours
from dc_tf.geometry.patches import Parts, Patch, bounds_of, join
from dc_tf.hierarchy.tree import node_colour, node_name

CAMERA_POSITION, CAMERA_TARGET, FIELD_OF_VIEW = (0.0, 2.9, 6.6), (0.0, 0.87, 0.0), math.radians(19)
_TURN = Rotation.from_euler("y", 30, degrees=True)  # So that each shape shows its front and a side.
_SHELF_WIDTH, _SHELF_HEIGHT, _SHELF_BOTTOM, _SHELF_COLUMNS = 2.4, 0.72, 1.33, 6
_APART = 0.6  # From the middle to the design and to the tree, when both show.
_SPREAD = 0.22  # Of the parts on the shelf.
_MOST_POINTS = 10_000  # Of a part, to show.


def set_up(server: viser.ViserServer) -> None:
    """The lights and the first camera, which every tab has."""
    scene, camera = server.scene, server.initial_camera
    scene.set_up_direction("+y")
    scene.configure_default_lights(enabled=False, cast_shadow=False)
    scene.configure_environment_map(None)
    scene.add_light_hemisphere("/sky", ground_color=(170, 170, 180), intensity=1.8, position=(0, 1, 0))
    scene.add_light_directional("/sun", intensity=1.9, position=(2, 3, 3))
    camera.position, camera.look_at = CAMERA_POSITION, CAMERA_TARGET
    camera.up, camera.fov = (0, 1, 0), FIELD_OF_VIEW


@dataclasses.dataclass(frozen=True)
class Handlers:
    """What the view calls, on viser's event loop."""

    take: Callable[[str, str], None]  # A shape's name on the shelf, and its part that was clicked.
    select: Callable[[str], None]  # The design's part that was clicked.
    drag: Callable[[str, tuple[float, ...]], None]  # "start", "update" or "end", and the part's new shift.


class _Exhibit:
    def __init__(self, scene: viser.SceneApi, path: str, on_click: Callable[[str], None] | None) -> None:
        self._scene, self.path, self._on_click = scene, path, on_click
        self._frame = scene.add_frame(path, show_axes=False, wxyz=_TURN.as_quat(scalar_first=True))
        self._label = scene.add_label(f"{path}/label", "", anchor="top-center", font_screen_scale=1.1)
        self._shown: dict[str, tuple[Sequence[Patch], list[Any]]] = {}
        self._numbers = itertools.count()
        self._paths: dict[str, str] = collections.defaultdict(lambda: f"{path}/{next(self._numbers)}")
        self._scale = 1.0

    def show(self, parts: Parts, colours: dict[str, Any]) -> None:
        for name in self._shown.keys() - parts.keys():
            for node in self._shown.pop(name)[1]:
                node.remove()
        for name, patches in parts.items():
            before, old_nodes = self._shown.get(name, ((), []))
            if list(before) != list(patches):
                nodes = self._add(name, patches, tuple(colours[name]))
                for node in old_nodes:
                    if all(node.name != new.name for new in nodes):
                        node.remove()
                self._shown[name] = patches, nodes

    def place(self, bounds: np.ndarray, x: float, y: float, label: str, scale: float = 1.0) -> None:
        """Stands the box `bounds` on the point (x, y, 0), with the label under it."""
        foot = scale * np.array([bounds[:, 0].mean(), bounds[0, 1], bounds[:, 2].mean()])
        self._frame.position = np.array([x, y, 0]) - _TURN.apply(foot)
        self._label.position = foot - (0, 0.2 * scale, 0)
        self._label.text, self._scale = label, scale
        for _, nodes in self._shown.values():
            for node in nodes:
                node.scale = scale

    def remove(self) -> None:
        self._frame.remove()

    def _add(self, name: str, patches: Sequence[Patch], colour: Any) -> list[Any]:
        nodes: list[Any] = []
        path, scale = self._paths[name], self._scale
        if meshes := [patch for patch in patches if patch.faces is not None]:
            is_flat = max(meshes, key=lambda patch: len(patch.vertices)).normals is None
            look: dict[str, Any] = {"flat_shading": is_flat, "side": "double", "receive_shadow": False}
            nodes.append(self._scene.add_mesh_simple(path, *join(meshes), color=colour, scale=scale, **look))
        if clouds := [patch for patch in patches if patch.faces is None]:
            points = join(clouds)[0]
            points = points[:: math.ceil(len(points) / _MOST_POINTS)]
            size = float(np.clip(0.6 / math.sqrt(len(points)), 0.008, 0.03))
            nodes.append(
                self._scene.add_mesh_simple(
                    f"{path}_points", *_beads(points, size), color=colour, scale=scale
                )
            )
        if (on_click := self._on_click) is not None:

            async def clicked(_: Any) -> None:
                on_click(name)

            for node in nodes:
                node.on_click(clicked)
        return nodes


def _beads(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """A small octahedron at each point, since viser's point clouds cannot be clicked."""
    corners = np.concatenate([np.eye(3), -np.eye(3)])
    ring = [0, 1, 3, 4]
    faces = [(ring[i - 1], ring[i], 2) for i in range(4)] + [(ring[i], ring[i - 1], 5) for i in range(4)]
    starts = len(corners) * np.arange(len(points))[:, None, None]
    return (points[:, None] + radius * corners).reshape(-1, 3), (starts + faces).reshape(-1, 3)


class Stage:
    def __init__(self, scene: viser.SceneApi, part_names: Sequence[str], handlers: Handlers) -> None:
        self._scene, self._handlers = scene, handlers
        self._colours = dict(zip(part_names, part_colours(len(part_names))[1:].tolist(), strict=True))
        self._shelf: dict[str, tuple[Decomposition, _Exhibit]] = {}
        self._numbers = itertools.count()
        self._design = _Exhibit(scene, "/design", handlers.select)
        self._tree = _Exhibit(scene, "/tree", None)
        self._shown_tree: ShownTree | None = None
        self._centre = np.zeros(3)  # Of the selected part, before its nudge.
        self._dragging = False
        self._arrows = scene.add_transform_controls(
            "/design/arrows",
            0.3,
            disable_rotations=True,
            disable_sliders=True,
            depth_test=False,
            visible=False,
        )

        @self._arrows.on_update
        async def _(event: viser.TransformControlsEvent) -> None:
            self._dragging = event.phase != "end"
            handlers.drag(event.phase, tuple((event.target.position - self._centre).round(3).tolist()))

    def show(self, session: Session) -> None:
        self._show_shelf(session.shelf)
        self._show_tree(session.tree)
        fitted = session.design.recipe.fitted
        self._design.show(session.design.shape.parts, self._colours)
        self._design.place(fitted.bounds, -_APART * (session.tree is not None), 0, BUILT)
        movable = len(session.selected) == 1 and session.selected[0] in fitted.parts
        self._arrows.visible = movable
        if movable and not self._dragging:
            self._centre = bounds_of(fitted.parts[session.selected[0]]).mean(axis=0)
            self._arrows.position = self._centre + session.nudge.shift

    def _show_shelf(self, shelf: dict[str, Decomposition]) -> None:
        if shelf == {name: shape for name, (shape, _) in self._shelf.items()}:
            return
        for name in [name for name, (shape, _) in self._shelf.items() if shelf.get(name) is not shape]:
            self._shelf.pop(name)[1].remove()
        rows = math.ceil(len(shelf) / _SHELF_COLUMNS)
        columns = math.ceil(len(shelf) / rows)
        height, width = _SHELF_HEIGHT / rows, min(_SHELF_WIDTH / columns, 0.75)
        for index, (name, shape) in enumerate(shelf.items()):
            if name not in self._shelf:
                take = functools.partial(self._handlers.take, name)
                self._shelf[name] = shape, _Exhibit(self._scene, f"/shelf{next(self._numbers)}", take)
                self._shelf[name][1].show(shape.exploded(_SPREAD).parts, self._colours)
            row, column = divmod(index, columns)
            x, y = (column - (columns - 1) / 2) * width, _SHELF_BOTTOM + (rows - 1 - row) * height
            label = name if len(name) <= 30 * width else f"{name[: int(30 * width) - 1]}…"
            self._shelf[name][1].place(shape.bounds, x, y + 0.1, label, 0.62 * min(height, width))

    def _show_tree(self, shown: ShownTree | None) -> None:
        if shown is self._shown_tree:
            return
        self._shown_tree = shown
        if shown is None:
            self._tree.show({}, {})
            self._tree.place(np.zeros((2, 3)), 0, 0, "")
            return
        nodes = shown.tree.level(shown.depth)
        self._tree.show(shown.tree.parts(shown.depth), {node_name(node): node_colour(node) for node in nodes})
        bounds = bounds_of([patch for (patch,) in shown.tree.parts().values()])
        label = f"{len(nodes)} primitive{'s' * (len(nodes) > 1)} for {shown.name}"
        self._tree.place(bounds, _APART, 0, label)
