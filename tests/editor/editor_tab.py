"""Asks the editor what its page asks, without a browser or a socket."""

import io
import json

import numpy as np
import trimesh
from box_chairs import box_chair, one_mesh
from PIL import Image

from dc_tf.editor.app import create_app
from dc_tf.editor.bench import Bench
from dc_tf.editor.storage import Store

A, B, C = "chair A", "chair B", "chair C"


class Refused(Exception):
    pass


class Tab:
    """A new server on the folder, and a new design on it unless `id` is given."""

    def __init__(self, library, folder, category="chair", id=None, foresight=None):
        self.library, self.store = library, Store(folder)
        self.root = f"/{self.store.token()}/"
        self.client = create_app(self.store, library, self.store.token(), foresight).test_client()
        self.id = id or self.ask("/designs", category=category).json["id"]

    def ask(self, address, data=None, **fields):
        """An address is the design's, or with a leading slash the editor's."""
        address = self.root + (address[1:] if address[0] == "/" else f"designs/{self.id}/{address}")
        method = "GET" if data is None and not fields else "POST"
        response = self.client.open(address, method=method, data=data or json.dumps(fields), buffered=True)
        if response.status_code != 200:
            raise Refused(response.text)
        return response

    @property
    def view(self):
        return self.ask("view").json

    @property
    def bench(self):
        return Bench(self.library, self.store.folder(self.id))

    @property
    def shape(self):
        return self.bench.built(self.bench.state)

    @property
    def sources(self):
        return {part["name"]: part["source"] for part in self.view["parts"]}

    @property
    def shelf(self):
        return {shape["name"]: shape["id"] for shape in self.view["shelf"]}

    def shelved(self, name):
        return self.bench.open(self.bench.state.sources[self.shelf[name]])

    def edit(self, type, shape=None, **fields):
        """`shape` is a name on the shelf."""
        return self.ask("edits", type=type, **fields, **({"shape": self.shelf[shape]} if shape else {})).json

    def drop(self, files):
        """Takes bytes by path, or pairs of them. Returns each verdict's status and text, by name."""
        files = list(files.items() if isinstance(files, dict) else files)
        streams = [(io.BytesIO(data), "file") for _, data in files]
        self.ask("files", {"paths": json.dumps([path for path, _ in files]), "files": streams})
        return self.verdicts

    @property
    def verdicts(self):
        return {each["name"]: f"{each['status']}: {each['text']}" for each in self.view["verdicts"]}

    def read_again(self, name, **options):
        (id,) = (each["id"] for each in self.view["verdicts"] if each["name"] == name)
        self.ask(f"verdicts/{id}/again", **options)
        return self.verdicts[name]

    def download(self, suffix):
        return self.ask(f"shape.{suffix}").data

    def mesh(self, suffix):
        return trimesh.load_mesh(io.BytesIO(self.download(suffix)), suffix)


def stl(**options):
    return one_mesh(box_chair(**options)).export(file_type="stl")


def upright_in_z(suffix, height=735):
    """A chair with Z up, as CAD programs write it."""
    turn = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))
    data = one_mesh(box_chair()).apply_transform(turn).apply_scale(height).export(file_type=suffix)
    return data.encode() if isinstance(data, str) else data


def png(image=None):
    stream = io.BytesIO()
    (image or Image.radial_gradient("L").resize((16, 16))).save(stream, "PNG")
    return stream.getvalue()


def textured_obj(texture="wood.png"):
    """The three files of a chair with a texture, by path."""
    mesh = one_mesh(box_chair())
    lines = ["mtllib chair.mtl", "usemtl wood"]
    lines += [f"v {x} {y} {z}\nvt {x} {y}" for x, y, z in mesh.vertices]
    lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in mesh.faces + 1]
    material, red = f"newmtl wood\nmap_Kd {texture}\n", png(Image.new("RGB", (4, 4), "red"))
    return {"chair.obj": "\n".join(lines).encode(), "chair.mtl": material.encode(), texture: red}


def vase(neck=0.1):
    """An OBJ with two named parts, of a category that no model knows."""
    parts = {
        "belly": trimesh.creation.cylinder(0.3, segment=[(0, 0, 0), (0, 0.6, 0)], sections=12),
        "neck": trimesh.creation.cylinder(neck, segment=[(0, 0.6, 0), (0, 1, 0)], sections=12),
    }
    return trimesh.Scene(parts).export(file_type="obj").encode()


def scan(count=3000):
    points = trimesh.sample.sample_surface(one_mesh(box_chair()), count, seed=0)[0]
    return "\n".join(f"{x} {y} {z}" for x, y, z in points).encode()


def is_red(shape):
    return all(np.allclose(patch.shown_colours(), (1, 0, 0, 1)) for patch in shape.patches)
