"""The ways in which glTF places and packs vertices."""

from pathlib import Path

import DracoPy
import numpy as np
import pytest
import trimesh
from model_files import Gltf, part, photograph, relative_rms, save
from scipy.spatial.transform import Rotation

from eigenpose.scenes import EigenposeError, Model, load_model

VERTICES, FACES = part()
TURN = Rotation.from_euler("xyz", [20, 50, -70], degrees=True)


@pytest.fixture
def gltf():
    return Gltf(VERTICES, FACES)


@pytest.fixture
def load(gltf, tmp_path):
    return lambda: load_model(save(tmp_path / "part.gltf", gltf))


def test_nodes_nest_and_only_the_default_scene_counts(gltf, load):
    gltf.node |= {"translation": [1, 2, 3], "rotation": TURN.as_quat().tolist(), "scale": [2, 3, 4]}
    lift = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 7, 0, 1]
    gltf.tree["nodes"] += [{"matrix": lift, "children": [0]}, {"mesh": 0}]
    gltf.tree |= {"scenes": [{"nodes": [2]}, {"nodes": [1]}], "scene": 1}
    expected = TURN.apply(VERTICES * [2, 3, 4]) + np.array([1, 9, 3])
    np.testing.assert_allclose(load().vertices, expected, atol=1e-4)


def test_a_mirrored_node_renders_as_the_mirrored_part(gltf, load):
    gltf.node["scale"] = [-1, 1, 1]
    expected = photograph(Model(VERTICES * [-1, 1, 1], FACES[:, ::-1]))[0]
    assert relative_rms(photograph(load())[0], expected) < 0.004


def test_every_instance_is_placed(gltf, load):
    shifts, turns = np.float32([[0, 0, 0], [100, 0, 0]]), np.float32([[0, 0, 0, 1], TURN.as_quat()])
    attributes = {"TRANSLATION": gltf.add(shifts), "ROTATION": gltf.add(turns)}
    gltf.node |= {
        "scale": [2] * 3,
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    expected = 2 * np.vstack([VERTICES, TURN.apply(VERTICES) + shifts[1]])
    np.testing.assert_allclose(load().vertices, expected, atol=1e-4)


def test_too_many_instances_are_refused_before_they_are_made(gltf, load):
    attributes = {"TRANSLATION": gltf.add(np.zeros((200_000, 3), np.float32))}
    gltf.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    with pytest.raises(EigenposeError, match="over the limit"):
        load()


def test_draco_is_decoded(gltf, load):
    packed = DracoPy.encode(VERTICES, FACES, quantization_bits=20)
    view = gltf.add(np.frombuffer(packed, np.uint8))
    draco = {"bufferView": view, "attributes": {"POSITION": 0}}
    gltf.primitive["extensions"] = {"KHR_draco_mesh_compression": draco}
    for accessor in gltf.tree["accessors"]:
        del accessor["bufferView"]
    assert relative_rms(photograph(load())[0], photograph(Model(VERTICES, FACES))[0]) < 0.01


def test_quantised_interleaved_and_sparse_positions(gltf, load):
    padded = np.rint(np.hstack([VERTICES, VERTICES[:, :1]]) / 64 * 32767).astype(np.int16)
    number = gltf.attributes["POSITION"] = gltf.add(padded, normalized=True)
    gltf.tree["bufferViews"][number]["byteStride"] = 8
    indices = {"bufferView": gltf.add(np.uint8([5])), "componentType": 5121}
    values = {"bufferView": gltf.add(np.int16([[32767, 0, -32768]]))}
    sparse = {"count": 1, "indices": indices, "values": values}
    gltf.tree["accessors"][number] |= {"type": "VEC3", "sparse": sparse}
    expected = VERTICES / 64
    expected[5] = 1, 0, -1
    np.testing.assert_allclose(load().vertices, expected, atol=2e-5)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans(tmp_path, mode, order):
    gltf = Gltf(np.array([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0]])[order], [])
    gltf.primitive["mode"] = mode
    del gltf.primitive["indices"]
    gltf.tree["meshes"][0]["primitives"].append({"attributes": gltf.attributes, "mode": 1})
    model = load_model(save(tmp_path / "a.gltf", gltf))
    assert trimesh.Trimesh(model.vertices, model.faces).triangles_cross.tolist() == [[0, 0, 2]] * 2


def test_a_skinned_and_morphed_mesh_takes_its_stored_pose(gltf, load):
    n = len(VERTICES)
    gltf.primitive["targets"] = [{"POSITION": gltf.add(np.ones((n, 3), np.float32))}]
    gltf.tree["meshes"][0]["weights"] = [0.5]
    gltf.attributes["JOINTS_0"] = gltf.add(np.zeros((n, 4), np.uint8))
    gltf.attributes["WEIGHTS_0"] = gltf.add(np.full((n, 4), 0.25, np.float32))
    unbind = np.eye(4, dtype=np.float32)
    unbind[3, 0] = -5  # stored by columns
    gltf.tree["skins"] = [{"joints": [1], "inverseBindMatrices": gltf.add(unbind[None])}]
    gltf.tree["nodes"].append({"rotation": TURN.as_quat().tolist()})
    gltf.tree["scenes"][0]["nodes"].append(1)
    gltf.node |= {"skin": 0, "scale": [9, 9, 9]}
    np.testing.assert_allclose(
        load().vertices, TURN.apply(VERTICES + np.array([-4.5, 0.5, 0.5])), atol=1e-4
    )


def test_a_compression_that_is_not_read_is_refused(gltf, load):
    gltf.tree["extensionsRequired"] = ["WEB3D_future_compression"]
    with pytest.raises(EigenposeError, match="WEB3D_future_compression"):
        load()


@pytest.mark.parametrize("name", ["part_meshopt_ext.glb", "part_meshopt_khr.glb"])
def test_meshopt_is_decoded(name):
    """The files are `part()` as a GLB, after `gltfpack -cc` and `gltfpack -cz -ce khr -vpf`."""
    model = load_model(Path(__file__).with_name("faults") / name)
    assert len(model.faces) == len(FACES)
    assert relative_rms(photograph(model)[0], photograph(Model(VERTICES, FACES))[0]) < 0.01


def test_further_sets_of_joints_count(gltf, load):
    n = len(VERTICES)
    for number, share in enumerate([0.25, 0.75]):
        gltf.attributes[f"JOINTS_{number}"] = gltf.add(np.full((n, 4), number, np.uint8))
        gltf.attributes[f"WEIGHTS_{number}"] = gltf.add(np.full((n, 4), share / 4, np.float32))
    gltf.tree["skins"] = [{"joints": [1, 2]}]
    gltf.tree["nodes"] += [{}, {"translation": [8, 0, 0]}]
    gltf.tree["scenes"][0]["nodes"] += [1, 2]
    gltf.node["skin"] = 0
    np.testing.assert_allclose(load().vertices, VERTICES + np.array([6, 0, 0]), atol=1e-4)


def test_each_node_morphs_a_shared_mesh_by_its_own_weights(gltf, load):
    gltf.primitive["targets"] = [{"POSITION": gltf.add(np.ones_like(VERTICES, np.float32))}]
    gltf.tree["meshes"][0]["weights"] = [1]
    gltf.tree["nodes"].append({"mesh": 0, "weights": [5]})
    gltf.tree["scenes"][0]["nodes"].append(1)
    np.testing.assert_allclose(load().vertices, np.vstack([VERTICES + 1, VERTICES + 5]), atol=1e-4)
