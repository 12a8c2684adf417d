import numpy as np
import pytest
import trimesh
from box_chairs import RuleModel, box, box_chair, in_file, named, one_mesh, turned
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import dc_tf
from dc_tf.fitting import dividing
from dc_tf.fitting.capping import Seams
from dc_tf.fitting.cutting import cut
from dc_tf.fitting.levelling import levelled
from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.rooting import at_roots
from dc_tf.fitting.sawing import sawn
from dc_tf.fitting.tidying import without_stumps
from dc_tf.geometry.chairs import PART_NAMES, chairs
from dc_tf.geometry.meshing import smooth_surface
from dc_tf.geometry.patches import Patch, face_normals, join
from dc_tf.geometry.topology import SplitMesh, weld
from dc_tf.io.limits import LIMITS

seeded = settings(derandomize=True, max_examples=6, deadline=None)
MODEL = RuleModel()


def halves(height=16):
    labels = np.ones((32, 32, 32), np.uint8)
    labels[:, height:] = 2
    return PartField(labels)


def as_trimesh(patches):
    return trimesh.Trimesh(*join(patches))


def test_separate_pieces_are_labelled_whole_and_never_cut():
    boxes = box_chair(arms=True)
    chair = dc_tf.take_apart(MODEL, one_mesh(boxes))
    expected = [PART_NAMES.index(name.split("_")[0]) + 1 for name in boxes]
    np.testing.assert_array_equal(chair.labels, np.repeat(expected, 12))
    assert sum(len(patch.faces) for part in chair.parts.values() for patch in part) == 12 * len(boxes)


def test_a_post_of_twelve_triangles_is_cut_level():
    post = box((-0.05, 0.05), (-0.5, 0.5), (-0.05, 0.05))
    mesh, labels, face_labels = cut(np.array(post.vertices), np.array(post.faces), halves(20))
    heights = mesh.vertices[mesh.faces, 1]
    assert heights[labels == 1].max() == pytest.approx(0.125, abs=0.01)
    assert heights[labels == 2].min() == pytest.approx(heights[labels == 1].max())
    # Of the two triangles on a side, the one that is wide at the top has 61% of its area above the cut.
    np.testing.assert_array_equal(face_labels, np.where(post.triangles_center[:, 1] > 0, 2, 1))


def test_a_post_that_was_sawn_too_high_leaves_no_stump():
    slab, post = box((-0.3, 0.3), (-0.05, 0), (-0.3, 0.3)), box((0.2, 0.25), (-0.01, 0.4), (0.2, 0.25))
    solid = trimesh.boolean.union([slab, post])
    mesh = SplitMesh(np.array(solid.vertices), np.array(solid.faces), weld(np.array(solid.vertices)))
    mesh.slice(np.eye(3)[1], 0.04)
    parts = without_stumps(mesh, (mesh.vertices[mesh.faces, 1].mean(axis=1) > 0.04).astype(int), hub=0)
    heights = mesh.vertices[mesh.faces, 1]
    assert (
        heights[parts == 0].max() == pytest.approx(heights[parts == 1].min()) == pytest.approx(0, abs=0.002)
    )
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_watertight


@seeded
@given(st.integers(0, 10**6), st.booleans())
def test_cutting_keeps_the_surface_and_opens_no_cracks(seed, as_soup):
    rng = np.random.default_rng(seed)
    solid = trimesh.convex.convex_hull(rng.uniform(-0.5, 0.5, (12, 3)))
    if as_soup:
        solid.unmerge_vertices()
    cells = np.indices((32, 32, 32)).T.transpose(2, 1, 0, 3)[..., None, :]
    field = PartField(np.linalg.norm(cells - rng.uniform(0, 32, (4, 3)), axis=-1).argmin(axis=-1) + 1)
    mesh, labels, _ = cut(np.array(solid.vertices), np.array(solid.faces), field)
    result = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert result.is_watertight and result.is_winding_consistent
    np.testing.assert_allclose(np.bincount(mesh.origins, result.area_faces), solid.area_faces)
    assert result.area_faces[field.label(result.triangles_center) == labels].sum() > 0.6 * solid.area


@seeded
@given(st.integers(0, 10**6))
def test_new_vertices_carry_linear_attributes_exactly(seed):
    rng, ball = np.random.default_rng(seed), trimesh.creation.icosphere(1, 0.4)
    vertices, linear = np.array(ball.vertices), rng.normal(size=(3, 2))
    mesh = SplitMesh(vertices, np.array(ball.faces), weld(vertices))
    for _ in range(3):
        mesh.split(
            rng.integers(len(mesh.faces), size=30), rng.integers(3, size=30), rng.uniform(0.1, 0.9, 30)
        )
    np.testing.assert_allclose(mesh.carry(vertices @ linear), mesh.vertices @ linear, atol=1e-12)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_watertight


def sides(solid, field):
    mesh, labels, _ = cut(np.array(solid.vertices), np.array(solid.faces), field)
    whole = Patch(mesh.vertices, mesh.faces)
    return {str(label): [whole.select(mesh.faces[labels == label])] for label in np.unique(labels)}


def corner():
    """Three labels, of which each meets another on two planes."""
    labels = np.ones((32, 32, 32), np.uint8)
    labels[:, 16:, :16], labels[:, 16:, 16:] = 2, 3
    return PartField(labels)


@pytest.mark.parametrize(
    ("solid", "field"),
    [
        (trimesh.creation.torus(0.3, 0.1, 12, 7), halves()),
        (trimesh.creation.annulus(0.1, 0.15, segment=[(0, -0.5, 0), (0, 0.5, 0)]), halves()),
        (box((-0.1, 0.1), (-0.5, 0.5), (-0.5, 0.5)), corner()),
    ],
)
def test_flat_lids_that_face_outwards_make_each_side_of_a_cut_a_solid(solid, field):
    parts, volume = sides(solid, field), 0
    assert len(parts) == len(field.labels)
    for name, patches in parts.items():
        lids = Seams(parts).lids([name])[name]
        side = as_trimesh(patches + lids)
        assert side.is_volume
        volume += side.volume
        for lid in lids:
            normals = face_normals(lid.vertices[lid.faces])
            assert np.linalg.norm(normals.sum(axis=0)) == pytest.approx(np.linalg.norm(normals, axis=1).sum())
    assert volume == pytest.approx(solid.volume, rel=1e-6)


def test_fused_legs_are_sawn_off_at_the_underside_and_leave_no_stub():
    boxes = box_chair(seat=(0.413, 0.5), inset=0.03)
    chair = dc_tf.take_apart(MODEL, trimesh.boolean.union(list(boxes.values())))
    np.testing.assert_allclose(in_file(chair, "seat").bounds, boxes["seat"].bounds, atol=1e-4)
    assert in_file(chair, "leg").area == pytest.approx(4 * (0.24 * 0.413 + 0.06**2), rel=1e-3)


def test_a_post_is_cut_level_with_the_seat_and_its_link_stays_when_the_seat_goes():
    boxes = box_chair(posts=True)
    boxes["seat"] = box((-0.25, 0.25), (0.4, 0.5), (-0.19, 0.25))
    chair = dc_tf.take_apart(MODEL, one_mesh(boxes))
    assert in_file(chair, "leg").bounds[1, 1] == pytest.approx(0.4, abs=1e-4)
    assert in_file(chair, "back").bounds[0, 1] == pytest.approx(0.5, abs=1e-4)
    result = dc_tf.swap(chair, dc_tf.take_apart(MODEL, one_mesh(box_chair(0.6, (0.4, 0.46)))), "seat")
    assert in_file(result, "leg").bounds[1, 1] == pytest.approx(0.5, abs=1e-4)


def test_a_bulge_that_the_grid_splits_is_not_sawn_into_slivers():
    labels = np.ones((32, 32, 32), np.uint8)
    labels[:, :1] = 2
    assert list(sides(turned([(0.1, -0.49), (0.3, -0.2), (0.3, 0.4)]), PartField(labels))) == ["1"]


def test_doubled_flipped_and_degenerate_faces_are_all_kept():
    mesh = one_mesh(box_chair(posts=True))
    faces = np.concatenate([mesh.faces, mesh.faces[:, ::-1], [[0, 0, 1], [2, 2, 2]]])
    chair = dc_tf.take_apart(MODEL, trimesh.Trimesh(mesh.vertices, faces, process=False))
    assert len(chair.labels) == len(faces)
    np.testing.assert_array_equal(*chair.labels[:-2].reshape(2, -1))
    area = sum(as_trimesh(patches).area for patches in chair.parts.values())
    assert area * chair.frame.size**2 == pytest.approx(2 * mesh.area)


def test_texture_coordinates_follow_a_cut():
    mesh = one_mesh(box_chair(posts=True))
    mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2], image=Image.new("RGB", (2, 2)))
    chair = dc_tf.take_apart(MODEL, mesh)
    patches = [patch for part in chair.parts.values() for patch in part]
    assert sum(len(patch.vertices) for patch in patches) > len(mesh.vertices)
    for patch in patches:
        np.testing.assert_allclose(patch.uv, chair.frame.to_file(patch.vertices)[:, :2], atol=1e-6)


def test_points_keep_their_order_and_places():
    points, _ = trimesh.sample.sample_surface(one_mesh(box_chair()), 3000, seed=0)
    cloud = dc_tf.take_apart(MODEL, points)
    assert (cloud.labels[points[:, 1] < 0.3] == 3).all() and (cloud.labels[points[:, 1] > 0.6] == 1).all()
    np.testing.assert_allclose(cloud.frame.to_file(cloud.parts["leg"][0].vertices), points[cloud.labels == 3])


def test_a_grid_gets_the_models_labels_on_its_own_voxels_in_its_own_axes():
    grid = chairs(1, seed=3, arms=True)[0] > 0
    lying = np.flip(grid.transpose(0, 2, 1), 1)
    chair = dc_tf.take_apart(MODEL, lying, up="+z", front="-y")
    np.testing.assert_array_equal(chair.labels > 0, lying)
    np.testing.assert_array_equal(np.flip(chair.labels, 1).transpose(0, 2, 1), MODEL.cut(grid[None])[0])
    np.testing.assert_array_equal(chair.voxels(), chair.labels)


def test_on_a_fine_mesh_a_boundary_slides_into_the_crease():
    solid = np.zeros((96, 96, 96), bool)
    solid[20:76, 48:66, 20:76] = solid[42:54, 6:48, 42:54] = True  # A slab on a post. They meet at y = 0.
    surface = smooth_surface(solid)
    mesh, labels, _ = cut(surface.vertices / 96 - 0.5, surface.faces, halves(15))  # A voxel too low.
    assert mesh.vertices[mesh.faces[labels == 2], 1].min() > -0.4 / 32
    assert mesh.vertices[mesh.faces[labels == 1], 1].max() < 0.2 / 32


@pytest.mark.parametrize("count", [1, 4])
def test_small_bumps_on_smooth_slabs_keep_their_own_part(count):
    solid, labels = np.zeros((96, 96, 96), bool), np.zeros((32, 32, 32), np.uint8)
    for x in range(0, 8 * count, 8):
        labels[x + 1 : x + 7, 14:16, 8:24], labels[x + 3 : x + 5, 16:18, 15:17] = 1, 2
    solid[labels.repeat(3, 0).repeat(3, 1).repeat(3, 2) > 0] = True
    surface = smooth_surface(solid, step=2)
    mesh, parts, _ = cut(surface.vertices / 96 - 0.5, surface.faces, PartField(labels))
    heights = 32 * mesh.vertices[mesh.faces, 1].mean(axis=1)
    assert (parts[heights > 0.8] == 2).all() and (parts[heights < -0.5] == 1).all()


def test_a_fine_grid_is_labelled_in_slabs_and_refused_if_its_surface_is_past_the_limit(monkeypatch):
    grid = chairs(1, seed=3, resolution=48)[0] > 0
    whole = dc_tf.take_apart(MODEL, grid).labels
    monkeypatch.setattr(dividing, "_VOXELS_AT_ONCE", 5 * 48 * 48)
    np.testing.assert_array_equal(dc_tf.take_apart(MODEL, grid).labels, whole)
    monkeypatch.setitem(LIMITS, "triangles", 1000)
    with pytest.raises(dc_tf.InputError, match="the shape: is too large"):
        dc_tf.take_apart(MODEL, grid)


def test_a_fused_club_chair_is_sawn_level_so_that_its_base_stays_whole():
    base, back = box((-0.5, 0.5), (0, 0.4), (-0.45, 0.45)), box((-0.5, 0.5), (0, 0.9), (-0.45, -0.25))
    arms = [box(sorted((0.3 * side, 0.5 * side)), (0, 0.65), (-0.45, 0.45)) for side in (-1, 1)]
    model, (x, _, z) = RuleModel(), np.indices((32, 32, 32))
    model.cut = lambda grids: grids * np.select([z < 9, np.abs(x - 15.5) > 9], [1, 4], 2).astype(np.uint8)
    chair = dc_tf.take_apart(model, trimesh.boolean.union([base, back, *arms]))
    np.testing.assert_allclose(in_file(chair, "seat").bounds, base.bounds, atol=0.002)
    assert all(in_file(chair.exploded(0), name).is_volume for name in ("back", "seat", "arm"))


def test_faces_that_an_artist_left_out_get_lids_once_they_would_show():
    boxes = box_chair(inset=0.03)
    for name in [name for name in boxes if name.startswith("leg")]:
        boxes[name].update_faces(boxes[name].face_normals[:, 1] < 0.5)
    assert in_file(named(boxes).exploded(0), "leg").is_volume


def test_a_leg_that_the_grid_gave_to_the_seat_is_a_leg_all_the_same():
    model = RuleModel()
    rule, (x, y, z) = model.cut, np.indices((32, 32, 32))
    model.cut = lambda grids: np.where(grids & (x < 16) & (z < 16) & (y < 13), 2, rule(grids)).astype(
        np.uint8
    )
    assert len(in_file(dc_tf.take_apart(model, one_mesh(box_chair(inset=0.02))), "leg").faces) == 4 * 12


def test_a_cut_through_a_patchwork_of_open_sheets_gets_a_lid():
    post = box((-0.1, 0.1), (-0.5, 0.5), (-0.1, 0.1))
    post.unmerge_vertices()
    post.vertices += 0.002 * post.face_normals.repeat(3, axis=0)
    whole = Patch(np.array(post.vertices), np.array(post.faces))
    parts = dict(zip("12", sawn([whole], Plane(np.array([0.0, 1, 0]), 0.1)), strict=True))
    lids = as_trimesh(Seams(parts).lids(["1"])["1"])
    assert lids.area == pytest.approx(0.204**2, rel=0.02) and (lids.face_normals[:, 1] > 0.999).all()


def test_what_a_labeller_is_unsure_of_is_not_worth_a_cut():
    post = box((-0.05, 0.05), (-0.5, 0.5), (-0.05, 0.05))
    points, _ = trimesh.sample.sample_surface(post, 4000, seed=0)
    for sureness, count in ((1.0, 2), (0.55, 1)):
        odds = np.where(points[:, 1:2] > 0.3, (1 - sureness, sureness), (1.0, 0.0))
        assert len(sides(post, PartField.of_surface(points, odds))) == count


def test_small_feet_that_a_labeller_missed_are_legs():
    club = one_mesh({name: mesh for name, mesh in box_chair(0.8, (0.05, 0.5)).items() if name != "back"})
    club.apply_translation((0, -0.25, 0))
    points, _ = trimesh.sample.sample_surface(club, 12000, seed=0)
    field = PartField.of_surface(points, np.tile([1.0, 0], (len(points), 1)), legs=1)
    assert len(as_trimesh(sides(club, field)["2"]).faces) == 4 * 12


def test_a_fused_arm_leaves_no_stub_on_the_back():
    boxes = box_chair()
    for side in (-1, 1):
        across = sorted((0.22 * side, 0.27 * side))
        boxes[f"rail{side}"] = box(across, (0.68, 0.72), (-0.24, 0.2))
        boxes[f"post{side}"] = box(sorted((0.22 * side, 0.25 * side)), (0.5, 0.7), (0.15, 0.19))
    chair = dc_tf.take_apart(MODEL, trimesh.boolean.union(list(boxes.values())))
    np.testing.assert_allclose(in_file(chair, "back").bounds, boxes["back"].bounds, atol=0.003)


def test_a_cut_follows_a_bent_limb_to_its_root():
    ring = trimesh.creation.torus(0.1, 0.015, 48, 12).apply_translation((0, 0.02, 0))
    arch = trimesh.boolean.intersection([ring, box((0.02, 1), (-0.02, 1), (-1, 1))])
    solid = trimesh.boolean.union([box((-0.3, 0.3), (-0.05, 0), (-0.3, 0.3)), arch])
    mesh = SplitMesh(np.array(solid.vertices), np.array(solid.faces), weld(np.array(solid.vertices)))
    mesh.slice(np.array([-1, 1, 0]) / 2**0.5, 0.04, mesh.vertices[mesh.faces, 1].min(axis=1) > 0.01)
    x, y, _ = mesh.vertices[mesh.faces].mean(axis=1).T
    parts = at_roots(mesh, (((y - x) / 2**0.5 > 0.04) & (y > 0.01)).astype(int), hub=0)
    heights = mesh.vertices[mesh.faces, 1]
    assert heights[parts == 0].max() < 0.016 and heights[parts == 1].min() >= 0
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_watertight


def test_a_wall_and_its_lining_are_closed_with_each_other():
    def sheet(radius):
        turns = np.linspace(0, np.pi, 17)
        rim = radius * np.c_[np.cos(turns), 0 * turns, -np.sin(turns)]
        quads = np.arange(16)[:, None, None] + [(0, 1, 18), (0, 18, 17)]
        return Patch(np.r_[rim - (0, 0.3, 0), rim - (0, -0.3, 0)], quads.reshape(-1, 3))

    parts = dict(zip("12", sawn([sheet(0.4), sheet(0.35)], Plane(np.eye(3)[1], 0)), strict=True))
    lids = as_trimesh(Seams(parts).lids(["1"])["1"])
    assert lids.area == pytest.approx(np.pi * (0.4**2 - 0.35**2) / 2, rel=0.02)


def test_a_swivels_mechanism_and_the_foot_of_a_back_leave_the_seat():
    seat, back = box((-0.25, 0.25), (0, 0.08), (-0.25, 0.25)), box((-0.2, 0.2), (0.05, 0.5), (-0.25, -0.18))
    column, works = (
        box((-0.02, 0.02), (-0.5, 0), (-0.02, 0.02)),
        box((-0.06, 0.06), (-0.07, 0.01), (-0.08, 0.08)),
    )
    solid = trimesh.boolean.union([seat, back, column, works])
    mesh = SplitMesh(np.array(solid.vertices), np.array(solid.faces), weld(np.array(solid.vertices)))
    for level in (-0.1, 0.16):
        mesh.slice(np.eye(3)[1], level)
    parts = levelled(mesh, np.digitize(mesh.vertices[mesh.faces, 1].mean(axis=1), (-0.1, 0.16)), hub=1)
    heights = mesh.vertices[mesh.faces[parts == 1], 1]
    assert (heights.min(), heights.max()) == pytest.approx((0, 0.08), abs=0.004)
