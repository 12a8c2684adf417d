"""Writes the inputs of benchmark_features.py: `python benchmark_inputs.py KIND SIZE`, into the folder SIZE.

They are generated chairs of a seed that nothing else uses, so nothing is downloaded or was tuned to.
"""

import base64
import functools
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from benchmark_features import SIZES
from PIL import Image
from scipy.spatial.transform import Rotation

from dc_tf.geometry.chairs import PART_NAMES, chair
from dc_tf.geometry.meshing import smooth_parts, smooth_surface
from dc_tf.geometry.patches import Patch, join
from dc_tf.io import writing

SEED = 2027


@functools.cache
def surface(index: int, triangles: int) -> Patch:
    """One smooth surface, with so many triangles to within a tenth."""
    coarse = smooth_surface(chair(SEED, index, 48, arms=True) > 0)
    fineness = round(48 * np.sqrt(triangles / len(join([coarse])[1])))
    fine = smooth_surface(chair(SEED, index, fineness, arms=True) > 0)
    return Patch(fine.vertices / fineness, fine.faces)


def meshes(size: str) -> None:
    for index, name in enumerate("abc"):
        writing.write({"": [surface(index, SIZES["triangles"][size])]}, Path(f"{name}.obj"))
    vertices, faces = join([surface(0, SIZES["triangles"][size])])
    turn = Rotation.from_euler("xyz", (35, 110, -20), degrees=True)
    writing.write({"": [Patch(turn.apply(vertices), faces)]}, Path("tilted.ply"))
    Path("draco.gltf").write_text(_draco(vertices, faces))
    Path("a.fbx").write_text(_fbx(vertices, faces))


def photograph(size: str) -> None:
    from dc_tf.render import drawing

    side = round(np.sqrt(SIZES["megapixels"][size] * 1e6))
    picture = drawing.picture(drawing.parts_figure({3: [surface(0, 20_000)]}), 512)
    Image.fromarray(picture).resize((side, side), Image.Resampling.BILINEAR).save("photo.jpg")


def labelled(size: str) -> None:
    """OBJ files of about 5,000 triangles, whose objects are the parts."""
    for index in range(SIZES["labelled meshes"][size]):
        parts = smooth_parts(chair(SEED, index))
        writing.write(
            {PART_NAMES[k - 1]: [patch] for k, patch in parts.items()}, Path(f"labelled/{index}.obj")
        )


def grids(size: str) -> None:
    np.save(
        "grids.npy",
        np.resize([chair(SEED, index) for index in range(32)], (SIZES["grids"][size], 32, 32, 32)),
    )


def folder(size: str) -> None:
    """Ten chairs of 2,000 triangles, over and over."""
    for index in range(SIZES["meshes"][size]):
        if index < 10:
            writing.write({"": [surface(index, 2000)]}, Path(f"folder/{index}.stl"))
        else:
            shutil.copy(f"folder/{index % 10}.stl", f"folder/{index}.stl")


def _draco(vertices: np.ndarray, faces: np.ndarray) -> str:
    import DracoPy

    data = DracoPy.encode(vertices, faces, quantization_bits=14)
    packed = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    uri = f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    return json.dumps(
        {
            "asset": {"version": "2.0"},
            "extensionsRequired": list(packed),
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "extensions": packed}]}],
            "accessors": [{"count": len(vertices)}, {"count": faces.size}],
            "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
            "buffers": [{"uri": uri}],
        }
    )


def _fbx(vertices: np.ndarray, faces: np.ndarray) -> str:
    """In the format's text form, in which a polygon's last corner is inverted."""
    places, corners = (",".join(map(str, array.ravel().tolist())) for array in (vertices, faces ^ (0, 0, -1)))
    return f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{
 FBXVersion: 7400
}}
Objects: {{
 Geometry: 1, "Geometry::a", "Mesh" {{
  Vertices: *{vertices.size} {{
   a: {places}
  }}
  PolygonVertexIndex: *{faces.size} {{
   a: {corners}
  }}
 }}
 Model: 2, "Model::a", "Mesh" {{
  Version: 232
 }}
}}
Connections: {{
 C: "OO",2,0
 C: "OO",1,2
}}
"""


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    os.chdir(sys.argv[2])
    globals()[sys.argv[1]](sys.argv[2])
    print("{}")  # It has no figures.
