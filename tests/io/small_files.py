"""Small shape files, written without the project's own writers."""

import base64
import io
import json
import struct
import zipfile

import lzf
import numpy as np
import pytest
import scipy.io
import trimesh
from PIL import Image

from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.io.reading import read_shape

CORNERS = np.array([(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)], np.float32)
FACES = np.array([(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)])
VERTEX_LINES = "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\n"
OBJ = VERTEX_LINES + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
TEXTURED = (
    "mtllib my model.mtl\nusemtl wood\nvt 0 0\nvt 1 0.5\n" + VERTEX_LINES + "f 1/1 3/2 2/1\nf 1/2 2/1 4/1\n"
)
PLY_VERTICES = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
BALL = trimesh.creation.icosphere(1)
EXPORTS = {
    "a.obj": BALL.export(file_type="obj", include_normals=True).encode(),
    "a.off": BALL.export(file_type="off").encode(),
    "a.ply": BALL.export(file_type="ply"),
    "text.PLY": BALL.export(file_type="ply", encoding="ascii"),
    "a.stl": b"solid" + BALL.export(file_type="stl")[5:],
    "text.stl": BALL.export(file_type="stl_ascii").encode(),
    "a.glb": BALL.export(file_type="glb"),
}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def triangles(mesh):
    return mesh.vertices[mesh.faces]


def shown(patch):
    return set(map(tuple, to_srgb_rgba(patch.shown_colours()).tolist()))


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_shape(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)
    return str(caught.value)


def png(colour=(10, 20, 30), mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, (2, 2), colour).save(file, "PNG")
    return file.getvalue()


def gltf(**changes):
    data = CORNERS.tobytes() + FACES.astype("<u2").tobytes()
    document = {
        "asset": {"version": "2.0"},
        "buffers": [{"uri": "data:;base64," + base64.b64encode(data).decode(), "byteLength": len(data)}],
        "bufferViews": [{"buffer": 0, "byteLength": 48}, {"buffer": 0, "byteOffset": 48, "byteLength": 24}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"},
            {"bufferView": 1, "componentType": 5123, "count": 12, "type": "SCALAR"},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }
    return {**document, **changes}


def data_uri(data):
    return "data:;base64," + base64.b64encode(data).decode()


def with_array(document, values, **accessor):
    """Adds float32 rows to a glTF document, and returns their accessor."""
    values = np.array(values, np.float32)
    document["buffers"].append({"uri": data_uri(values.tobytes()), "byteLength": values.nbytes})
    document["bufferViews"].append({"buffer": len(document["buffers"]) - 1, "byteLength": values.nbytes})
    accessor |= {"componentType": 5126, "count": len(values), "type": f"VEC{values.shape[1]}"}
    document["accessors"].append({"bufferView": len(document["bufferViews"]) - 1, **accessor})
    return len(document["accessors"]) - 1


def rich_gltf():
    """Two sub-objects with a credit, two sets of coordinates, tangents, a sampler and an extension."""
    moved = {"KHR_texture_transform": {"offset": [0.25, 0.0], "scale": [7.0, 7.0], "rotation": 0.5}}
    document = gltf(
        asset={"version": "2.0", "extras": {"title": "Chaise", "author": "Zoë", "license": "CC-BY-4.0"}},
        nodes=[
            {"name": "chair", "children": [1, 2]},
            {"name": "cushion", "mesh": 0},
            {"name": "rail", "mesh": 0, "translation": [5, 0, 0]},
        ],
        images=[{"uri": data_uri(png())}, {"uri": data_uri(png((128, 128, 255)))}],
        samplers=[{"magFilter": 9728, "wrapS": 33071, "wrapT": 33648}],
        textures=[{"source": 0, "sampler": 0}, {"source": 1}],
        materials=[
            {
                "name": "velvet",
                "pbrMetallicRoughness": {
                    "baseColorFactor": [0.0015, 0.5, 0.012, 1.0],
                    "metallicFactor": 0.25,
                    "roughnessFactor": 0.75,
                    "baseColorTexture": {"index": 0, "extensions": moved},
                },
                "emissiveFactor": [0.0, 0.0, 0.0],
                "alphaMode": "OPAQUE",
                "doubleSided": False,
                "normalTexture": {"index": 1, "scale": 0.3},
                "occlusionTexture": {"index": 1, "texCoord": 1, "strength": 0.5},
                "extensions": {
                    "KHR_materials_sheen": {"sheenRoughnessFactor": 0.4, "sheenColorTexture": {"index": 0}}
                },
            }
        ],
    )
    arrays = {
        "NORMAL": [(0, 0, 1)] * 4,
        "TANGENT": [(1, 0, 0, -1)] * 4,
        "TEXCOORD_0": CORNERS[:, :2] / 4,
        "TEXCOORD_1": CORNERS[:, 1:] / 4,
    }
    primitive = document["meshes"][0]["primitives"][0]
    primitive["attributes"] |= {name: with_array(document, values) for name, values in arrays.items()}
    primitive["material"] = 0
    return document


def pcd(encoding):
    """The four corners with a label and a colour, after a point that the camera did not see."""
    rows = np.zeros(5, [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<u4"), ("Label", "<i2")])
    rows["x"], rows["y"], rows["z"] = np.r_[[[np.nan] * 3], CORNERS].T
    rows["rgb"], rows["Label"] = 0x0A141E, (9, 0, 1, -1, 1)
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z rgb Label\nSIZE 4 4 4 4 2\nTYPE F F F F I\nCOUNT 1 1 1 1 1\n"
    )
    header += f"WIDTH 5\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 5\nDATA {encoding}\n"
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist())).encode()
    if encoding == "binary":
        return header.encode() + rows.tobytes()
    packed = lzf.compress(b"".join(rows[name].tobytes() for name in rows.dtype.names))
    return header.encode() + struct.pack("<2I", len(packed), rows.nbytes) + packed


def saved(save, *arguments, **arrays):
    file = io.BytesIO()
    save(file, *arguments, **arrays)
    return file.getvalue()


def one_of_each():
    """By name, a file for each parser of our own. The OBJ's materials are "my model.mtl"."""
    grid = np.arange(60).reshape(3, 4, 5) % 3
    ply = "ply\nformat ascii 1.0\ncomment TextureFile wood.png\ncomment part 1 a\n"
    ply += f"{PLY_VERTICES}property uchar part\n"
    ply += "element face 2\nproperty list uchar int vertex_indices\n"
    ply += "property list uchar float texcoord\nend_header\n"
    ply += "0 0 0 1\n1 0 0 1\n0 2 0 1\n0 0 3 1\n3 0 2 1 6 0 0 0 1 1 0\n4 0 1 2 3 8 1 1 1 0 0 1 0 0\n"
    tetrahedron = trimesh.Trimesh(CORNERS, FACES, vertex_colors=(9, 9, 9))
    files = {
        "a.obj": "# Author: Ada\no a\ng b\nvn 0 0 1\n"
        + TEXTURED
        + "f 1/1/1 2/2/1 3/1/1 -1/-1/-1 2/1/1\nf 1 2\n",
        "my model.mtl": "newmtl wood\nKd 1 0.2 0\nNs 50\nTr 0.5\nKe 0 0 0.5\nmap_Kd -s 2 2 1 -o 0.5 0 "
        "wood.png\nmap_d mask.png\nmap_Pr mask.png\nnorm -bm 0.5 wood.png\n",
        "text.ply": ply,
        "a.ply": tetrahedron.export(file_type="ply"),
        "a.off": "COFF\n4 2 0\n0 0 0 1 2 3\n1 0 0 1 2 3\n0 2 0 1 2 3\n0 0 3 1 2 3\n3 0 2 1\n4 0 1 2 3\n",
        "a.stl": tetrahedron.export(file_type="stl"),
        "text.stl": tetrahedron.export(file_type="stl_ascii"),
        "a.glb": tetrahedron.export(file_type="glb"),
        "a.gltf": json.dumps(rich_gltf()),
        **{f"{encoding}.pcd": pcd(encoding) for encoding in ("ascii", "binary", "binary_compressed")},
        "a.csv": "x,y,z,r,g,b,part\n0.5,0,0,1,2,3,leg\n1,0,0,1,2,3,leg\n0,2,0,1,2,3,seat\n0,0,3,1,2,3,seat\n",
        "a.pts": "4\n0.5 0 0 7\n1 0 0 7\n0 2 0 7\n0 0 3 7\n",
        "a.binvox": b"#binvox 1\ndim 2 2 2\ntranslate 0 0 0\nscale 1.5\ndata\n\1\3\0\1\1\4",
        "a.npy": saved(np.save, grid),
        "a.npz": saved(np.savez_compressed, vertices=CORNERS, faces=FACES),
        "a.mat": saved(scipy.io.savemat, {"instance": grid}),
        "packed.mat": saved(scipy.io.savemat, {"instance": grid}, do_compression=True),
        "wood.png": png(),
        "mask.png": png(100, "L"),
    }
    files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    return files | {"a.zip": zipped({name: files[name] for name in ("a.obj", "my model.mtl", "wood.png")})}


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def gltf_of(data):
    return json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
