"""One browser tab: its controls, each of which calls one method of its session.

viser draws labels, options and notifications as plain text. Only `_key` is HTML, and it escapes every name.
"""

import html
import traceback
from collections.abc import Callable, Hashable
from typing import Any, cast

import viser

from dc_tf.editing.formats import GEOMETRIES
from dc_tf.editor import transfers
from dc_tf.editor.design import Nudge
from dc_tf.editor.jobs import Jobs
from dc_tf.editor.library import preparations
from dc_tf.editor.session import BUILT, Session
from dc_tf.editor.stage import Handlers, Stage
from dc_tf.errors import InputError
from dc_tf.geometry.colours import part_colours

_ALL, _AUTO, _NO_TREE, _CHOOSE = "(all parts)", "auto", "(none)", "(choose)"
_LEAST_SCALE = 0.05
_AXES = (_AUTO, "+x", "-x", "+y", "-y", "+z", "-z")


class Tab:
    def __init__(self, client: viser.ClientHandle, session: Session) -> None:
        self.session, self.jobs = session, Jobs()
        self._client = client
        self._gui = cast(Any, client.gui)  # mypy takes the value of viser's controls to be read-only.
        self._complaint: viser.NotificationHandle | None = None
        handlers = Handlers(
            take=lambda name, part: self._do(lambda: session.take(name, part)),
            select=lambda part: self._do(lambda: session.select(part)),
            drag=self._drag,
        )
        self._stage = Stage(client.scene, session.part_names, handlers)
        self._key = self._gui.add_html("")
        history = self._gui.add_button_group("History", ("Undo", "Redo"))
        self._on(history, lambda word: session.undo() if word == "Undo" else session.redo())
        self._geometry = self._gui.add_dropdown("Geometry", GEOMETRIES, hint="decoded is drawn by the model")
        self._on(self._geometry, session.set_geometry)
        for title, add_controls in {
            "Edit": self._add_edits,
            "Files": self._add_files,
            "Superquadric tree": self._add_tree,
        }.items():
            with self._gui.add_folder(title):
                add_controls()
        self._do(lambda: None)
        for shape in session.shelf.values():
            self.jobs.add_chore(preparations(shape))

    def _add_edits(self) -> None:
        gui, session = self._gui, self.session
        self._part = gui.add_dropdown("Part", (*session.part_names, _ALL), hint="Or click it in your shape")
        self._on(self._part, lambda part: session.select(None if part == _ALL else part))
        self._donor = gui.add_dropdown("Take from", (_CHOOSE,), hint="Or click it in the top row")
        self._on(self._donor, session.take)
        actions = {
            "Redraw": session.redraw,
            "Remove": session.remove,
            "Put back": lambda: session.move(**vars(Nudge())),
        }
        self._on(gui.add_button_group("Change", tuple(actions)), lambda word: actions[word]())
        self._towards = gui.add_dropdown(
            "Blend with", tuple(session.shelf), initial_value=list(session.shelf)[-1]
        )
        self._on(self._towards, lambda name: session.blend(name, self._share.value))
        self._share = gui.add_slider("Blend", 0.0, 1.0, 0.05, 0.0)
        self._on(self._share, lambda share: session.blend(self._towards.value, share), slides=True)
        self._shift = gui.add_vector3("Move", Nudge().shift, step=0.01, hint="Or drag the arrows")
        self._on(self._shift, lambda shift: session.move(shift=shift), slides=True)
        self._scale = gui.add_vector3("Scale", Nudge().scale, min=(_LEAST_SCALE,) * 3, step=0.05)
        self._on(self._scale, lambda scale: session.move(scale=scale), slides=True)

    def _add_files(self) -> None:
        gui, session = self._gui, self.session
        self._on(
            gui.add_upload_button("Upload a shape or an image", hint="Or drop files on the page"),
            self._upload,
            busy="Reading the file",
        )
        with gui.add_folder("Upload options", expand_by_default=False):
            self._up, self._front = gui.add_dropdown("Up", _AXES), gui.add_dropdown("Front", _AXES)
            self._force = gui.add_checkbox("Force", False, hint="Take a shape of another category")
        self._closing = gui.add_dropdown("Close", (_CHOOSE,), hint="Take a shape out of the top row")
        self._on(self._closing, session.close)
        formats = gui.add_button_group("Download", ("GLB", "OBJ", "STL", "PLY"))
        solid = gui.add_checkbox("Solid", False, hint="One watertight mesh, for printing")
        self._on(
            formats, lambda word: self._send(*session.download(word.lower(), solid.value)), busy="Writing"
        )

    def _add_tree(self) -> None:
        gui, session = self._gui, self.session
        self._subject = gui.add_dropdown("Tree of", (_CHOOSE,), hint="Or drop an image on the page")
        self._on(
            self._subject,
            lambda name: session.show_tree(None if name == _NO_TREE else name),
            busy="Abstracting",
        )
        self._depth = gui.add_slider("Depth", 0, 1, 1, 0)
        self._on(self._depth, session.set_depth, slides=True)
        formats = gui.add_button_group("Download", ("Tree GLB", "JSON"))
        self._on(formats, lambda word: self._send(*session.download_tree(word.split()[-1].lower())))

    def _upload(self, file: viser.UploadedFile) -> None:
        up, front = (None if axis.value == _AUTO else axis.value for axis in (self._up, self._front))
        before = list(self.session.shelf.values())
        note = self.session.upload(file.name, file.content, up, front, self._force.value)
        self._client.add_notification("Loaded", note, auto_close_seconds=8)
        for shape in self.session.shelf.values():
            if shape not in before:
                self.jobs.add_chore(preparations(shape))

    def _send(self, name: str, data: bytes) -> None:
        self._client.send_file_download(name, data, save_immediately=True)

    def _drag(self, phase: str, shift: tuple[float, ...]) -> None:
        if phase != "start":
            self._do(lambda: self.session.move(shift=shift), key="drag")
        if phase != "update":
            self._do(self.session.end_gesture)

    def _on(self, control: Any, action: Callable[[Any], None], slides: bool = False, busy: str = "") -> None:
        """Calls the action with each value that the user, and not `_show`, gives the control."""

        async def changed(event: viser.GuiEvent[Any]) -> None:  # viser keeps only coroutines in order.
            value = control.value
            is_half_typed = control is self._scale and min(value) < _LEAST_SCALE  # Such as the 0 of 0.8.
            if event.client is not None and value != _CHOOSE and not is_half_typed:
                self._do(lambda: action(value), id(control) if slides else None, busy)

        is_buttons = isinstance(control, viser.GuiButtonGroupHandle)
        is_upload = isinstance(control, viser.GuiUploadButtonHandle)
        (control.on_click if is_buttons else control.on_upload if is_upload else control.on_update)(changed)

    def _do(self, action: Callable[[], None], key: Hashable = None, busy: str = "") -> None:
        def job() -> None:
            waiting = self._client.add_notification(busy, "", loading=True) if busy else None
            try:
                action()
            except InputError as error:
                self._complain(transfers.in_page_terms(str(error)))
            except Exception as error:
                traceback.print_exc()
                self._complain(f"{type(error).__name__}: {error}. The terminal has the details.")
            if waiting:
                waiting.remove()
            self._show()

        self.jobs.add(job, key)

    def _complain(self, message: str) -> None:
        if self._complaint is not None:
            self._complaint.remove()
        self._complaint = self._client.add_notification("Nothing was changed", message, color="red")

    def _show(self) -> None:
        with self._client.atomic():
            self._stage.show(self.session)
            self._key.content = _key(self.session)
            if not self.jobs.pending:  # Otherwise a control would jump back under the user's hand.
                self._show_controls()
        self._client.flush()

    def _show_controls(self) -> None:
        session, names = self.session, tuple(self.session.shelf)
        for menu, options in (
            (self._donor, (_CHOOSE, *names)),
            (self._closing, (_CHOOSE, *names)),
            (self._subject, (_CHOOSE, BUILT, *names, _NO_TREE)),
            (self._towards, names),
        ):
            if menu.options != options:
                menu.options = options
        self._donor.value = self._closing.value = self._subject.value = _CHOOSE
        self._geometry.value = session.design.recipe.geometry
        self._part.value = session.selected[0] if len(session.selected) == 1 else _ALL
        blends = {
            (pick.end, pick.share) for pick in map(session.design.recipe.picks.__getitem__, session.selected)
        }
        end, self._share.value = blends.pop() if len(blends) == 1 else (None, 0.0)
        if session.name_of(end) in names:
            self._towards.value = session.name_of(end)
        self._shift.value, self._scale.value = session.nudge.shift, session.nudge.scale
        movable = len(session.selected) == 1 and session.selected[0] in session.design.shape.parts
        self._shift.disabled = self._scale.disabled = not movable
        self._depth.disabled = session.tree is None
        if session.tree is not None:
            self._depth.max, self._depth.value = max(session.tree.tree.depth, 1), session.tree.depth


def _key(session: Session) -> str:
    """Each part's colour, name and source."""
    colours, rows = part_colours(len(session.part_names))[1:], []
    for name, colour in zip(session.part_names, colours, strict=True):
        rows.append(
            f'<div style="font-weight:{700 if name in session.selected else 400}">'
            f'<span style="color:#{bytes(colour).hex()}">●</span> '
            f"{html.escape(name)}: {html.escape(session.source_of(name))}</div>"
        )
    return (
        '<div style="margin:0 0.75rem 0.6rem; font-size:0.8rem; overflow-wrap:anywhere">'
        f'<div style="opacity:0.65">Click a part in the top row to use it in your shape.'
        " Drop shapes or an image anywhere.</div>"
        f"{''.join(rows)}</div>"
    )
