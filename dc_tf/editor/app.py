"""The editor's addresses. All lie under the secret token, so there is no cookie for a site to ride on."""

import contextlib
import functools
import hmac
import importlib.metadata
import io
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import flask
import msgspec
from flask import Response, request
from werkzeug.exceptions import HTTPException, NotFound

from dc_tf.editor import downloads
from dc_tf.editor.bench import Bench, editing, start_design
from dc_tf.editor.describing import describe
from dc_tf.editor.drops import MOST_FILES
from dc_tf.editor.edits import Blend, Edit, Redraw, Take, decode_edit
from dc_tf.editor.foresight import Foresight, Job
from dc_tf.editor.library import Library
from dc_tf.editor.meshes import Meshes
from dc_tf.editor.splitting import Options
from dc_tf.editor.storage import MOST_BYTES, NoSuchDesign, Store
from dc_tf.editor.uploads import Inboxes
from dc_tf.editor.wording import explained
from dc_tf.errors import InputError
from dc_tf.io.limits import LIMITS

PAGE = Path(__file__).with_name("page")
# three.js has no package on PyPI. NiceGUI's holds it as one module, and is never imported.
THREE = Path(
    str(importlib.metadata.distribution("nicegui").locate_file("nicegui/elements/scene/dist/index.js"))
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; connect-src 'self' blob:; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}  # Windows may hold others.
_FORM_BYTES = 2**23  # Of a drop's names and headers.
_NO_TOKEN = "This address lacks the editor's token. Open the one that dc-tf edit printed."
MOST_FORESEEN = 40


class _NewDesign(msgspec.Struct):
    category: str | None


class _Foreseen(msgspec.Struct):
    edits: list[Take | Redraw | Blend]  # The likeliest first.


def create_app(
    store: Store,
    library: Library,
    token: str,
    foresight: Foresight | None = None,
    chores: Executor | None = None,
) -> flask.Flask:
    """Given `foresight` it works ahead there, and given `chores` too it loads the models there."""
    app, routes = flask.Flask(__name__, static_folder=None), _Routes(store, library, foresight, chores)
    app.config.update(
        MAX_CONTENT_LENGTH=LIMITS["bytes"] + _FORM_BYTES,
        MAX_FORM_MEMORY_SIZE=_FORM_BYTES,
        MAX_FORM_PARTS=MOST_FILES + 1,
    )
    design = "designs/<id>/"
    table: list[tuple[str, str, Callable[..., Any]]] = [
        ("GET", "", lambda: _page("designs.html")),
        ("GET", "page/<name>", _page),
        ("GET", "meshes/<key>", routes.mesh),
        ("POST", "materials", routes.materials),
        ("GET", "designs", routes.designs),
        ("POST", "designs", routes.start),
        ("POST", "files", routes.files),
        ("POST", "designs/open", routes.open),
        ("GET", design, lambda id: _page("editor.html")),
        ("POST", design + "<any(delete, restore):action>", routes.discard),
        ("GET", design + "revision", lambda id: _json(routes.revision(id))),
        ("GET", design + "view", routes.view),
        ("POST", design + "edits", routes.edit),
        ("POST", design + "foreseen", routes.foresee),
        ("POST", design + "files", routes.files),
        ("POST", design + "verdicts/<verdict>/<any(again, dismiss):action>", routes.answer),
        ("GET", design + "pictures/<picture>", routes.picture),
        ("GET", design + "trees/<subject>", routes.tree),
        ("GET", design + "trees/<subject>/<int:depth>.<any(glb, json):suffix>", routes.tree_file),
        ("GET", design + "shape.<suffix>", routes.shape_file),
        ("GET", design + "design.dctf", lambda id: _file(store.folder(id).packed())),
    ]
    for method, rule, action in table:
        if rule.removeprefix(design) not in ("revision", "edits", "foreseen"):
            action = routes.held()(action)
        app.add_url_rule(f"/{token}/{rule}", f"{method} {rule}", action, methods=[method])

    @app.before_request
    def check_token() -> Response | None:
        given = request.path.split("/")[1]
        return None if hmac.compare_digest(given.encode(), token.encode()) else _text(_NO_TOKEN, 403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    app.register_error_handler(Exception, _refusal)
    return app


class _Routes:
    def __init__(
        self, store: Store, library: Library, foresight: Foresight | None, chores: Executor | None
    ) -> None:
        self._store, self._library, self._foresight, self._chores = store, library, foresight, chores
        self._inbox, self._meshes = Inboxes(store, library).of, Meshes()

    @contextlib.contextmanager
    def held(self, aim: object = None) -> Iterator[None]:
        with self._foresight.held(aim) if self._foresight else contextlib.nullcontext():
            yield

    def designs(self) -> Response:
        place = {"categories": self._library.categories, "folder": str(self._store.path)}
        return _json({"designs": self._store.listing(), **place})

    def start(self) -> Response:
        category = msgspec.json.decode(request.data, type=_NewDesign).category
        return _json({"id": start_design(self._store, self._library, category).id})

    def open(self) -> Response:
        request.max_content_length = MOST_BYTES
        return _json({"id": self._store.unpack(io.BytesIO(request.get_data(cache=False))).id})

    def discard(self, id: str, action: str) -> Response:
        (self._store.delete if action == "delete" else self._store.restore)(id)
        return _json(None)

    def revision(self, id: str) -> str:
        return f"{self._store.folder(id).revision} {self._inbox(id).revision}"

    def view(self, id: str) -> Response:
        with self._store.folder(id).lock:
            view: dict[str, Any] = {  # The revision comes first, so that it is never newer than the rest.
                "revision": self.revision(id),
                "verdicts": [verdict.describe() for verdict in self._inbox(id).verdicts.values()],
                "mostBytes": LIMITS["bytes"],
                "mostFiles": MOST_FILES,
            }
            return _json(view | describe(self._bench(id), self._meshes))

    def edit(self, id: str) -> Response:
        edit = decode_edit(request.data)
        with self.held(_aim(id, edit)), editing(self._library, self._store.folder(id)) as bench:
            if self._foresight:
                self._foresight.plan([])  # The page will say what may come after this one.
            bench.save(edit.made(bench))
            return self.view(id)

    def foresee(self, id: str) -> Response:
        """The page has drawn a view, so the server is free to prepare for the edits that may come next."""
        edits = msgspec.json.decode(request.data, type=_Foreseen).edits[:MOST_FORESEEN]
        if self._foresight:
            jobs = [Job(_aim(id, edit), functools.partial(self._try, id, edit)) for edit in edits]
            self._foresight.plan([*jobs[:1], Job(id, functools.partial(self._prepare, id)), *jobs[1:]])
        return _json(None)

    def _prepare(self, id: str) -> None:
        self._bench(id).prepare_shelf()
        if self._chores:  # That cannot be broken off.
            self._chores.submit(self._bench(id).prepare_model)

    def _try(self, id: str, edit: Edit) -> None:
        """Saves nothing. The drawing and the fit are remembered."""
        with self._store.folder(id).on_trial():
            bench = self._bench(id)
            is_drawn = not isinstance(edit, Take) or bench.state.geometry == "decoded"
            # Waiting here for TensorFlow would hold up whatever is clicked instead.
            if not is_drawn or self._library.is_traced(bench.design.category):
                edit.made(bench)

    def files(self, id: str | None = None) -> Response:
        paths, files = (
            msgspec.json.decode(request.form["paths"], type=list[str]),
            request.files.getlist("files"),
        )
        if len(paths) != len(files):
            raise InputError("not every file arrived")
        streams: list[Any] = [file.stream for file in files]
        verdicts = self._inbox(id).receive(request.form.get("drop", ""), zip(paths, streams, strict=True))
        return _json([verdict.describe() for verdict in verdicts])

    def answer(self, id: str, verdict: str, action: str) -> Response:
        if action == "dismiss":
            self._inbox(id).dismiss(verdict)
        else:
            self._inbox(id).read_again(verdict, msgspec.json.decode(request.data, type=Options))
        return _json(None)

    def mesh(self, key: str) -> Response:
        return _file(self._meshes.file(key))

    def materials(self) -> Response:
        return _file(
            self._meshes.materials(msgspec.json.decode(request.data, type=dict[str, list[str]])["names"])
        )

    def picture(self, id: str, picture: str) -> Response:
        bench = self._bench(id)
        found = bench.state.pictures.get(picture)
        return _file(bench.folder.file(found.file).read_bytes() if found else None)

    def tree(self, id: str, subject: str) -> Response:
        tree, _ = downloads.tree_of(self._bench(id), subject)
        levels = [[patch for (patch,) in tree.parts(depth).values()] for depth in range(tree.depth + 1)]
        keys = self._meshes.add(tree, {str(depth): patches for depth, patches in enumerate(levels)})
        return _json([{"primitives": len(levels[int(depth)]), "mesh": key} for depth, key in keys])

    def tree_file(self, id: str, subject: str, depth: int, suffix: str) -> Response:
        return _file(downloads.tree_file(*downloads.tree_of(self._bench(id), subject), depth, suffix))

    def shape_file(self, id: str, suffix: str) -> Response:
        data, is_zip = downloads.shape_file(downloads.finished(self._bench(id), f".{suffix}"), suffix)
        return Response(data, mimetype="application/zip") if is_zip else _file(data)

    def _bench(self, id: str) -> Bench:
        return Bench(self._library, self._store.folder(id))


def _aim(id: str, edit: Edit) -> object:
    return id, msgspec.structs.replace(edit, gesture=None)


def _page(name: str) -> Response:
    mimetype = _TYPES.get(Path(name).suffix)
    return (
        flask.send_file(THREE, mimetype)
        if name == "three.js"
        else flask.send_from_directory(PAGE, name, mimetype=mimetype)
    )


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _file(data: bytes | None) -> Response:
    if data is None:
        raise NotFound
    return Response(data, mimetype="application/octet-stream")


def _text(message: str, status: int) -> Response:
    return Response(message, status, mimetype="text/plain")


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _text(error.description or error.name, error.code or 500)
    if isinstance(error, msgspec.DecodeError):
        return _text(f"the request is not understood: {error}", 400)
    if not isinstance(error, InputError | OSError):
        traceback.print_exception(error)
    status = 404 if isinstance(error, NoSuchDesign) else 400 if isinstance(error, InputError) else 500
    return _text(explained(error), status)
