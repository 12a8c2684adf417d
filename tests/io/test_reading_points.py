"""Point clouds and grids: text tables, PLY, binvox, NumPy and MATLAB files."""

import io
import pickle
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from test_reading_meshes import CORNERS, FACES, refusal, write

from dc_tf.io.reading import read_shape

POINTS = np.array([(0.5, -1.25, 3), (2, 0.75, -1.5), (-4, 2.5, 0.25), (1.5, 1, 8), (7, -3, 2)])
GRID = np.random.default_rng(0).integers(0, 4, (3, 5, 7), np.uint8)


def table(row="{x} {y} {z}"):
    return "".join(row.format(x=x, y=y, z=z, i=i) + "\n" for i, (x, y, z) in enumerate(POINTS))


def saved(save, *args, **kwargs):
    file = io.BytesIO()
    save(file, *args, **kwargs)
    return file.getvalue()


def zipped(name, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return file.getvalue()


def binvox(grid, header="dim {0} {2} {1}\n"):
    values = grid.transpose(0, 2, 1).ravel()
    runs = np.stack([values, np.ones_like(values)], axis=1)
    return f"#binvox 1\n{header.format(*grid.shape)}data\n".encode() + runs.tobytes()


HUGE_NPY = saved(
    np.lib.format.write_array_header_1_0, {"descr": "u1", "fortran_order": False, "shape": (9999,) * 3}
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.sampled_from([" ", "   ", "\t", ",", ", ", ";", "|"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Scan of 2 chairs\n\n", "# 1 2 3\n"]),
    st.sampled_from(
        [None, ("x", "y", "z"), ('"X"', '"Y"', '"Z"'), ("//X", "Y", "Z"), ("x (m)", "y (m)", "z (m)")]
    ),
    st.booleans(),
    st.booleans(),
)
def test_a_table_reads_the_same_however_it_is_saved(
    tmp_path_factory, separator, line_end, title, header, decimal_comma, trailing
):
    rows = table(separator.join(["{x}", "{y}", "{z}"]) + separator * trailing)
    rows = rows.replace(".", ",") if decimal_comma and "," not in separator else rows
    text = title + (separator.join(header) + "\n" if header else "") + rows
    points = read_shape(write(tmp_path_factory.getbasetemp(), "a.csv", text.replace("\n", line_end)))
    np.testing.assert_array_equal(points.positions, POINTS)
    assert not points.columns


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("5\n" + table("{x} {y} {z} 7"), {"column4": 7}),
        ("Label,Z,Y,X\n" + table('"leg, left",{z},{y},{x}'), {"label": "leg, left"}),
        (",x,y,z\n" + table("{i},{x},{y},{z}"), {"column1": 0}),
        (",0,1,2\n" + table("{i},{x},{y},{z}"), {"column1": 0}),
        (table("{i}0 {x} {y} {z}"), {"column1": 0}),
        (table("{i} {x} {y} {z} seat"), {"column1": 0, "column5": "seat"}),
        ("# x y z part\n" + table("{x} {y} {z} 2  # checked"), {"part": 2}),
        (table("{x},{y},{z},#ff0000"), {"column4": "#ff0000"}),
        ("sep=;\nx;y;z\nm;m;m\n" + table("{x};{y};{z}").replace("-", "−") + ";;\n", {}),
    ],
)
def test_other_columns_are_kept_by_name(tmp_path, text, columns):
    points = read_shape(write(tmp_path, "a.txt", text))
    np.testing.assert_array_equal(points.positions, POINTS)
    assert {name: values[0] for name, values in points.columns.items()} == columns


def test_a_ply_without_faces_is_points_with_their_colours(tmp_path):
    cloud = trimesh.PointCloud(POINTS, colors=np.full((5, 4), 200, np.uint8))
    points = read_shape(write(tmp_path, "a.ply", cloud.export(file_type="ply")))
    np.testing.assert_array_equal(points.positions, POINTS)
    assert points.colors[0].tolist() == [200, 200, 200, 255]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.binvox", binvox(GRID)),
        ("a.npy", saved(np.save, GRID)),
        ("a.npy", saved(np.save, np.asfortranarray(GRID[None, ..., None], ">f4"))),
        ("a.npz", saved(np.savez_compressed, GRID, scale=2)),
        ("a.npz", saved(np.savez, voxels=GRID > 0, labels=GRID)),
        ("a.mat", saved(scipy.io.savemat, {"instance": GRID, "about": "a chair"})),
        ("a.mat", saved(scipy.io.savemat, {"v": GRID.astype(float)}, do_compression=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_grid_format_keeps_its_axes_and_labels(tmp_path, name, content):
    grid = read_shape(write(tmp_path, name, content))
    np.testing.assert_array_equal(grid.values, GRID)
    np.testing.assert_allclose(grid.bounds[:, 2], (-0.5, 0.5))


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path):
    data = bytearray(saved(scipy.io.savemat, {"v": GRID}))
    data[184] = 99  # The type of the array's values.
    assert "damaged" in refusal(write(tmp_path, "a.mat", data))


def test_a_matlab_7_3_file(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["instance"] = GRID.T
    path = write(tmp_path, "a.mat", b"MATLAB 7.3 MAT-file" + (tmp_path / "a.mat").read_bytes()[19:])
    np.testing.assert_array_equal(read_shape(path).values, GRID)


def test_binvox_has_the_order_that_trimesh_reads_and_a_pitch_of_scale_over_n(tmp_path):
    cube = (np.random.default_rng(0).random((4, 4, 4)) < 0.5).astype(np.uint8)
    path = write(tmp_path, "a.binvox", binvox(cube, "dim 4 4 4\ntranslate 1 2 3\nscale 8\n"))
    grid = read_shape(path)
    np.testing.assert_array_equal(grid.occupied, trimesh.load(path).matrix)
    np.testing.assert_array_equal(grid.bounds, [(1, 2, 3), (9, 10, 11)])


@pytest.mark.parametrize("values", [(GRID > 0) * 0.8 + 0.1, (GRID > 0) * 255])
def test_probabilities_and_masks_become_occupancy(tmp_path, values):
    np.testing.assert_array_equal(
        read_shape(write(tmp_path, "a.npy", saved(np.save, values))).values, GRID > 0
    )


def test_arrays_may_be_points_either_way_round_or_a_mesh(tmp_path):
    cloud = np.random.default_rng(0).random((100, 3))
    for array in (cloud, cloud.T, cloud[None]):
        np.testing.assert_array_equal(
            read_shape(write(tmp_path, "a.npy", saved(np.save, array))).positions, cloud
        )
    labelled = read_shape(write(tmp_path, "a.npz", saved(np.savez, points=cloud, labels=np.arange(100))))
    assert labelled.columns["labels"][7] == 7
    one_hot = read_shape(write(tmp_path, "a.npz", saved(np.savez, points=cloud, labels=np.eye(100, 4))))
    np.testing.assert_array_equal(one_hot.positions, cloud)
    mesh = read_shape(
        write(tmp_path, "a.mat", saved(scipy.io.savemat, {"vertices": CORNERS, "faces": FACES + 1}))
    )
    np.testing.assert_array_equal(mesh.faces, FACES)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "x,y,z\n", "line 1 does not have the three numbers"),
        ("a.csv", "x,y,z\n#DIV/0!,1,2\n" + table("{x},{y},{z}"), "line 2 has '#DIV/0!' where x"),
        ("a.csv", "x,y,z\n" + table("{x},{y},{z}").replace(".", ","), "write decimals with a point"),
        ("a.csv", "1,234;5;6\n7;8,500;9\n1;2;3,000\n4;1;1\n", "decimals or thousands"),
        ("a.xyz", table("7 {x} {y} {z}"), "may be x or a label"),
        ("a.xyz", table() + "1.5 2", "line 6 has 2 columns"),
        ("a.xyz", "1.5 oops 2\n" + table(), "line 1 has 'oops' where y"),
        ("a.xyz", table() + "1 nan 2", "NaN"),
        ("a.xyz", table("{x} {y} {x}"), "flat"),
        ("a.pts", "6\n" + table(), "promises 6 points and has 5"),
        ("a.binvox", binvox(GRID)[:-10], "cut short"),
        ("a.binvox", binvox(GRID, "dim 9999 9999 9999\n"), "too large"),
        ("a.binvox", binvox(GRID, "dim 3 7 5\ntranslate 0 0 0\nscale 0\n"), "no usable size"),
        ("a.npy", saved(np.save, GRID)[:-10], "cut short"),
        ("a.npy", HUGE_NPY, "too large"),
        ("a.npy", saved(np.save, GRID * 0), "empty"),
        ("a.npy", saved(np.save, GRID[:1]), "flat"),
        ("a.npy", saved(np.save, GRID * np.nan), "NaN"),
        ("a.npy", saved(np.save, GRID - 0.5), "distance field"),
        ("a.npy", saved(np.save, [GRID, GRID]), "not one grid"),
        ("a.npy", saved(np.save, np.ones((2, 100, 3))), "2 point clouds"),
        ("a.npy", saved(np.save, np.array([{}])), "pickled"),
        ("a.npy", pickle.dumps(GRID), "pickle"),
        ("a.npz", saved(np.savez, a=GRID, b=GRID), "a (3, 5, 7), b (3, 5, 7)"),
        ("a.npz", saved(np.savez, GRID)[:-30], "cut short"),
        ("a.npz", zipped("a.npy", HUGE_NPY), "too large"),
        ("a.npz", zipped("../a.npy", saved(np.save, GRID)), "outside the archive"),
        ("a.mat", saved(scipy.io.savemat, {"v": GRID})[:-20], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_refused(tmp_path, name, content, cause):
    assert cause in refusal(write(tmp_path, name, content))


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("dc_tf.io.limits.LIMITS", {"bytes": 10_000, "pieces": 10})
    zeros = np.zeros((50, 50, 50), np.uint8)
    assert "too large" in refusal(write(tmp_path, "a.npz", saved(np.savez_compressed, zeros)))
    assert "too large" in refusal(
        write(tmp_path, "a.mat", saved(scipy.io.savemat, {"v": zeros}, do_compression=True))
    )


def test_decimal_commas_count_though_some_rows_have_none(tmp_path):
    (tmp_path / "a.csv").write_text("x;y;z\n0,5;0;0\n1;0;0\n0;2;0\n0;0;3\n")
    assert read_shape(tmp_path / "a.csv").positions[0].tolist() == [0.5, 0, 0]


def test_a_binvox_header_may_have_comments(tmp_path):
    header = b"#binvox 1\ndim 2 2 2 # x z y\ntranslate 1 0 0 # corner\nscale 4# long\ndata # runs\n"
    (tmp_path / "a.binvox").write_bytes(header + bytes([1, 8]))
    assert read_shape(tmp_path / "a.binvox").bounds.tolist() == [[1, 0, 0], [5, 4, 4]]
