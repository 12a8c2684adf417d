"""The formats that come through libraries: compressed glTF, FBX, COLLADA, 3MF, USD and PCD."""

import base64
import json
import os
import sys
import time

import DracoPy
import meshopt
import numpy as np
import pytest
from pxr import UsdUtils
from small_files import (
    CORNERS,
    FACES,
    data_uri,
    gltf,
    pcd,
    png,
    refusal,
    shown,
    triangles,
    with_array,
    write,
    zipped,
)

from dc_tf.errors import InputError
from dc_tf.io.limits import LIMITS
from dc_tf.io.readers import libraries
from dc_tf.io.reading import read_shape

WOOD = {(10, 20, 30, 255)}
UPRIGHT = CORNERS[:, [0, 2, 1]] * (1, 1, -1)  # Of a file whose +Z is up.
FBX = f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{
 FBXVersion: 7400
 SceneInfo: "SceneInfo::GlobalInfo", "UserData" {{
  MetaData: {{
   Author: "Ada"
  }}
 }}
}}
GlobalSettings: {{
 Properties70: {{
  P: "UnitScaleFactor", "double", "Number", "",10
 }}
}}
Objects: {{
 Geometry: 1, "Geometry::leg", "Mesh" {{
  Vertices: *12 {{ a: 0,0,0,1,0,0,0,2,0,0,0,3 }}
  PolygonVertexIndex: *6 {{ a: 0,2,-2,0,1,-4 }}
  LayerElementUV: 0 {{
   MappingInformationType: "ByVertice"
   ReferenceInformationType: "Direct"
   UV: *8 {{ a: 0,0,1,0,0,1,1,1 }}
  }}
  LayerElementMaterial: 0 {{
   MappingInformationType: "AllSame"
   ReferenceInformationType: "IndexToDirect"
   Materials: *1 {{ a: 0 }}
  }}
  Layer: 0 {{
   LayerElement: {{
    Type: "LayerElementUV"
    TypedIndex: 0
   }}
   LayerElement: {{
    Type: "LayerElementMaterial"
    TypedIndex: 0
   }}
  }}
 }}
 Model: 2, "Model::leg", "Mesh" {{
  Properties70: {{
   P: "Lcl Translation", "Lcl Translation", "", "A",5,0,0
  }}
 }}
 Material: 3, "Material::oak", "" {{
  ShadingModel: "phong"
 }}
 Texture: 4, "Texture::wood", "" {{
  RelativeFilename: "art\\wood.png"
 }}
 Video: 5, "Video::wood", "Clip" {{
  RelativeFilename: "art\\wood.png"
  Content: ,
   "{base64.b64encode(png()).decode()}"
 }}
 Geometry: 6, "Geometry::curve", "Line" {{
  Points: *6 {{ a: 0,0,0,9,9,9 }}
  PointsIndex: *2 {{ a: 0,-2 }}
 }}
 Model: 7, "Model::curve", "Line" {{
  Version: 232
 }}
}}
Connections: {{
 C: "OO",2,0
 C: "OO",1,2
 C: "OO",3,2
 C: "OP",4,3, "DiffuseColor"
 C: "OO",5,4
 C: "OO",7,0
 C: "OO",6,7
}}
"""
COLLADA = """<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><contributor><author>A &amp; B</author></contributor><unit meter="0.5"/><up_axis>Z_UP</up_axis></asset>
<library_effects><effect id="e"><profile_COMMON><technique sid="t"><lambert>
<diffuse><color>1 0 0 1</color></diffuse></lambert></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="m" name="red"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
<source id="s"><float_array id="a" count="12">0 0 0 1 0 0 0 2 0 0 0 3</float_array><technique_common>
<accessor source="#a" count="4" stride="3"><param name="X" type="float"/><param name="Y" type="float"/>
<param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
<lines count="1"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1</p></lines>
<triangles count="2" material="x"><input semantic="VERTEX" source="#v" offset="0"/><p>0 2 1 0 1 3</p>
</triangles></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="w"><node id="chair">
<node id="ID2" name="leg"><instance_geometry url="#g">
<bind_material><technique_common><instance_material symbol="x" target="#m"/></technique_common>
</bind_material></instance_geometry></node></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#w"/></scene></COLLADA>
"""
USD_MESH = """
 int[] faceVertexCounts = [3, 3]
 int[] faceVertexIndices = [0, 2, 1, 0, 1, 3]
 point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)]
"""
USD = f"""#usda 1.0
(
 upAxis = "Z"
 metersPerUnit = 2
 customLayerData = {{ string copyright = "Ada 2020" }}
)
def Xform "chair" {{
 def Mesh "leg" {{ {USD_MESH}
  texCoord2f[] primvars:map = [(0, 0), (1, 0.5)] (interpolation = "uniform")
  color3f[] primvars:displayColor = [(1, 0, 0)]
  def GeomSubset "side" (apiSchemas = ["MaterialBindingAPI"]) {{
   token familyName = "materialBind"
   int[] indices = [1]
   rel material:binding = </oak>
  }}
 }}
 def Mesh "hidden" {{ {USD_MESH}
  token visibility = "invisible"
 }}
}}
def Material "oak" {{
 token outputs:surface.connect = </oak/surface.outputs:surface>
 def Shader "surface" {{
  token info:id = "UsdPreviewSurface"
  color3f inputs:diffuseColor.connect = </oak/wood.outputs:rgb>
  float inputs:roughness.connect = </oak/wood.outputs:g>
  token outputs:surface
 }}
 def Shader "wood" {{
  token info:id = "UsdUVTexture"
  asset inputs:file = @./wood.png@
  float2 inputs:st.connect = </oak/uv.outputs:result>
  float3 outputs:rgb
  float outputs:g
 }}
 def Shader "uv" {{
  token info:id = "UsdPrimvarReader_float2"
  string inputs:varname = "map"
  float2 outputs:result
 }}
}}
"""


def draco():
    uv = CORNERS[:, :2].astype(float) / 2
    data = DracoPy.encode(CORNERS, FACES, quantization_bits=20, preserve_order=True, tex_coord=uv)
    ids = {entry["attribute_type"]: entry["unique_id"] for entry in DracoPy.decode(data).attributes}
    document = gltf(buffers=[{"uri": data_uri(data)}], bufferViews=[{"buffer": 0, "byteLength": len(data)}])
    document["accessors"] = [{"count": 4}, {"count": 12}, {"count": 4}]
    primitive = document["meshes"][0]["primitives"][0]
    primitive["attributes"]["TEXCOORD_0"] = 2
    packed = {"bufferView": 0, "attributes": {"POSITION": ids[0], "TEXCOORD_0": ids[3]}}
    primitive["extensions"] = {"KHR_draco_mesh_compression": packed}
    return document


def test_draco_and_its_true_size(tmp_path, monkeypatch):
    mesh = read_shape(write(tmp_path, "a.gltf", json.dumps(document := draco())))
    np.testing.assert_allclose(triangles(mesh), CORNERS[FACES], atol=1e-4)
    np.testing.assert_allclose(mesh.pieces[0].patch.uv[:, 0], mesh.vertices[:, 0] / 2, atol=1e-3)
    monkeypatch.setitem(LIMITS, "triangles", 3)
    document["accessors"][1]["count"] = 3
    assert "4 triangles" in refusal(write(tmp_path, "a.gltf", json.dumps(document)))


def test_meshopt_and_its_true_size(tmp_path):
    document = gltf()
    data = meshopt.encode_gltf_buffer(CORNERS, "ATTRIBUTES")
    document["buffers"] += [{"uri": data_uri(data)}, {"byteLength": 48}]
    packed = {"buffer": 1, "byteLength": len(data), "byteStride": 12, "count": 4, "mode": "ATTRIBUTES"}
    document["bufferViews"][0] |= {"buffer": 2, "extensions": {"EXT_meshopt_compression": packed}}
    mesh = read_shape(write(tmp_path, "a.gltf", json.dumps(document)))
    np.testing.assert_array_equal(triangles(mesh), CORNERS[FACES])
    packed["count"] = 10**9
    assert "too large" in refusal(write(tmp_path, "a.gltf", json.dumps(document)))


def test_every_instance_is_placed_within_its_node(tmp_path):
    document = gltf()
    arrays = {"TRANSLATION": [(0, 0, 0), (10, 0, 0)], "ROTATION": [(0, 0, 0, 1), (0, 0, 1, 0)]}
    copies = {"attributes": {name: with_array(document, values) for name, values in arrays.items()}}
    document["nodes"][0] |= {
        "mesh": 0.0,
        "scale": [2, 2, 2],
        "extensions": {"EXT_mesh_gpu_instancing": copies},
    }
    mesh = read_shape(write(tmp_path, "a.gltf", json.dumps(document)))
    expected = 2 * np.r_[CORNERS[FACES], CORNERS[FACES] * (-1, -1, 1) + (10, 0, 0)]
    np.testing.assert_allclose(triangles(mesh), expected)


def test_fbx_with_a_texture_within_it_and_a_curve(tmp_path):
    mesh = read_shape(write(tmp_path, "a.FBX", FBX))
    np.testing.assert_allclose(triangles(mesh), (CORNERS[FACES[:2]] + (5, 0, 0)) / 10, atol=1e-6)
    assert [(p.path, p.material_name, shown(p.patch)) for p in mesh.pieces] == [(("leg",), "oak", WOOD)]
    assert mesh.credits == ("by Ada",)


def test_collada_with_edges(tmp_path):
    mesh = read_shape(write(tmp_path, "a.dae", COLLADA))
    np.testing.assert_allclose(triangles(mesh), UPRIGHT[FACES[:2]] / 2, atol=1e-6)
    assert [(p.path, shown(p.patch)) for p in mesh.pieces] == [(("chair", "leg"), {(255, 0, 0, 255)})]
    assert mesh.credits == ("by A & B",)


def test_usdz(tmp_path):
    write(tmp_path, "loose/wood.png", png())
    UsdUtils.CreateNewUsdzPackage(str(write(tmp_path, "loose/a.usda", USD)), str(tmp_path / "a.usdz"))
    (tmp_path / "loose/wood.png").unlink()
    mesh = read_shape(tmp_path / "a.usdz")
    np.testing.assert_allclose(triangles(mesh), 2 * UPRIGHT[FACES[:2]], atol=1e-6)
    plain, oak = (piece.patch for piece in mesh.pieces)
    assert shown(plain) == {(255, 0, 0, 255)} and shown(oak) == WOOD and (oak.uv == (1, 0.5)).all()
    assert oak.material.textures["metallicRoughnessTexture"].picture.texels[0, 0, 1] == 20
    assert mesh.pieces[0].path == ("chair", "leg") and mesh.credits == ("Ada 2020",)


def test_usd_instances_solids_and_the_reach_of_references(tmp_path):
    write(tmp_path, "chair/leg.usda", f'#usda 1.0\ndef Mesh "leg" {{ {USD_MESH} }}\n')
    text = """#usda 1.0
(metersPerUnit = 1)
def PointInstancer "legs" {
 rel prototypes = [</legs/leg>]
 int[] protoIndices = [0, 0]
 point3f[] positions = [(0, 0, 0), (10, 0, 0)]
 def "leg" (references = @%sleg.usda@</leg>) {}
}
def Cylinder "rail" {
 token axis = "X"
 double height = 8
}
"""
    mesh = read_shape(write(tmp_path, "chair/a.usda", text % "./"))
    assert [piece.name for piece in mesh.pieces] == ["leg", "leg", "rail"] and len(mesh.files) == 2
    np.testing.assert_allclose(mesh.bounds, [(-4, -1, -1), (11, 2, 3)], atol=1e-6)
    assert "outside its folder" in refusal(write(tmp_path, "other/a.usda", text % "../chair/"))


def test_3mf_as_slicers_save_it_with_each_object_in_a_file_of_its_own(tmp_path):
    schemas, package = (
        "http://schemas.microsoft.com/3dmanufacturing",
        "http://schemas.openxmlformats.org/package/2006",
    )
    start = f'<model unit="centimeter" xmlns="{schemas}/core/2015/02" xmlns:p="{schemas}/production/2015/06" '
    start += f'xmlns:m="{schemas}/material/2015/02">'
    link = f'<Relationships xmlns="{package}/relationships"><Relationship Id="a" Target="/3D/%s.model" '
    link += f'Type="{schemas}/2013/01/3dmodel"/></Relationships>'
    vertices = "".join('<vertex x="{}" y="{}" z="{}"/>'.format(*corner) for corner in CORNERS)
    faces = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*face) for face in FACES)
    files = {
        "[Content_Types].xml": f'<Types xmlns="{package}/content-types"><Default Extension="model" '
        'ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/>'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        "</Types>",
        "_rels/.rels": link % "3dmodel",
        "3D/_rels/3dmodel.model.rels": link % "leg",
        "3D/leg.model": f'{start}<resources><m:colorgroup id="5"><m:color color="#0A141E"/></m:colorgroup>'
        f'<object id="1" name="leg" pid="5" pindex="0"><mesh><vertices>{vertices}</vertices>'
        f"<triangles>{faces}</triangles></mesh></object></resources><build/></model>",
        "3D/3dmodel.model": f'{start}<metadata name="Designer">Ada</metadata><resources><object id="2">'
        '<components><component p:path="/3D/leg.model" objectid="1" transform="0 1 0 -1 0 0 0 0 1 0 0 0"/>'
        '</components></object></resources><build><item objectid="2" transform="1 0 0 0 1 0 0 0 1 5 0 0"/>'
        "</build></model>",
    }
    mesh = read_shape(write(tmp_path, "a.3mf", zipped(files)))
    np.testing.assert_allclose(triangles(mesh), 10 * (CORNERS[:, [1, 0, 2]] * (-1, 1, 1) + (5, 0, 0))[FACES])
    assert (mesh.pieces[0].name, shown(mesh.pieces[0].patch), mesh.credits) == ("leg", WOOD, ("by Ada",))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_keeps_its_other_fields(tmp_path, encoding):
    cloud = read_shape(write(tmp_path, "a.pcd", pcd(encoding)))
    np.testing.assert_array_equal(cloud.positions, CORNERS)
    assert cloud.colors.tolist() == [[10, 20, 30, 255]] * 4 and list(cloud.columns) == ["label"]
    assert cloud.columns["label"].tolist() == [0, 1, -1, 1] and cloud.columns["label"].dtype.kind == "i"
    assert "cut short" in refusal(write(tmp_path, "a.pcd", pcd(encoding)[:-9]))


@pytest.mark.parametrize(
    ("name", "content"), [("a.fbx", FBX), ("a.dae", COLLADA), ("a.usda", USD), ("a.3mf", "PK" * 9)]
)
def test_half_a_file_is_refused(tmp_path, name, content):
    assert "cut short" in refusal(write(tmp_path, name, content[: len(content) // 2]))


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "assimp_py", None)
    with pytest.raises(InputError, match=r'pip install "dc_tf\[formats\]"'):
        libraries.library("assimp_py")


def test_a_library_that_crashes_hangs_or_hoards_takes_nothing_with_it(monkeypatch):
    monkeypatch.setattr(libraries, "MOST_MEMORY", 2**28)
    for call in ((os.abort,), (bytearray, 2**29)):
        with pytest.raises(InputError, match="its reader stopped"):
            libraries.apart(*call)
    monkeypatch.setattr(libraries, "MOST_SECONDS", 0.1)
    with pytest.raises(InputError, match="takes over"):
        libraries.apart(time.sleep, 60)
