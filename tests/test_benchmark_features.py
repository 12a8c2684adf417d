"""The features' benchmark, on tiny inputs. Nothing here looks at how long anything took."""

import benchmark_calls
import benchmark_features
import benchmark_inputs
import numpy as np

from dc_tf.io.reading import read_shape


def test_every_way_is_a_command_or_a_call():
    for feature, way in benchmark_features.ROWS.values():
        program = feature.ways[way].split()[0]
        assert program == "dc-tf" if way == "command" else callable(getattr(benchmark_calls, program))


def test_each_format_holds_the_same_chair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(benchmark_features.SIZES["triangles"], "small", 3000)
    benchmark_inputs.meshes("small")
    plain, *others = map(read_shape, ("a.obj", "draco.gltf", "a.fbx"))
    for mesh in others:  # FBX counts in centimetres.
        assert len(mesh.faces) == len(plain.faces)
        np.testing.assert_allclose(
            mesh.bounds / mesh.bounds.max(), plain.bounds / plain.bounds.max(), atol=1e-3
        )
