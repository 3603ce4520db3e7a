import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from eigenpose.render import import_images, open_dataset
from eigenpose.scenes import EigenposeError, parse_grid
from eigenpose.scenes.pose_table import MATRIX, read_pose_table

# A growing bar does not turn.
pytestmark = pytest.mark.filterwarnings("ignore:.*which way it turns")
ANGLES = range(0, 360, 45)


def bar(angle, shape=(24, 32)):
    """A white bar whose length tells the angle."""
    pixels = np.zeros(shape, np.uint8)
    pixels[8:12, 4 : 8 + angle // 45] = 255
    return Image.fromarray(pixels)


def angles_shown(dataset):
    return [45 * (int(mask.sum()) // 4 - 4) for mask in dataset.read("mask")]


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for angle in ANGLES:
        bar(angle).save(folder / f"obj2__{angle}.png")
    (folder / "._obj2__0.png").write_bytes(b"left by macOS")
    return folder


def table(tmp_path, text):
    (tmp_path / "poses.csv").write_bytes(text.encode())
    return tmp_path / "poses.csv"


def test_files_take_the_grids_poses_in_natural_order(photos, tmp_path, cli):
    out = tmp_path / "a.zarr"
    assert cli("import", photos, "-o", out, "--views", "ring:8", "--json").json["images"] == 8
    dataset = open_dataset(out)
    assert angles_shown(dataset) == list(ANGLES) and dataset.lens is None
    assert np.allclose(dataset.camera_from_object[:, :3, :3], parse_grid("ring:8").rotations())


def test_a_count_that_does_not_match_the_grid_is_refused(photos, tmp_path, cli):
    ran = cli("import", photos, "-o", tmp_path / "a.zarr", "--views", "ring:9")
    assert ran.status == 1 and "8 images" in ran.err and "9 views" in ran.err
    assert not (tmp_path / "a.zarr").exists()


def test_an_evenly_spaced_turntable_in_any_order_is_a_ring(photos, tmp_path):
    rows = [f"obj2__{angle}.png,{angle},20\n" for angle in ANGLES]
    header = "file,azimuth_deg,elevation_deg\n"
    dataset = import_images(photos, poses=table(tmp_path, header + "".join(rows[::-1])))
    assert dataset.grid.spec == "ring:8@70" and angles_shown(dataset) == list(ANGLES)
    assert import_images(photos, poses=table(tmp_path, header + "".join(rows[1:]))).grid is None


def test_masks_colour_and_shrinking_keep_the_projection(tmp_path):
    (tmp_path / "cut").mkdir()
    Image.new("RGB", (32, 24), (255, 0, 0)).save(tmp_path / "a.png")
    bar(0).save(tmp_path / "cut/a.png")
    poses = table(tmp_path, "file,angle,fx,fy,cx,cy\na.png,0,50,50,5.5,9.5")  # centred on the bar
    options = {"poses": poses, "masks": tmp_path / "cut", "color": True, "size": 8}
    with pytest.raises(EigenposeError, match="--cropped"):
        import_images(tmp_path, **options)
    dataset = import_images(tmp_path, cropped=True, **options)
    assert dataset.frame_shape == (6, 8)
    assert (dataset.lens.fx, dataset.lens.cx, dataset.lens.cy) == (12.5, 1, 2)
    assert dataset[0]["image"][2, 1].tolist() == [1, 0, 0] and dataset[0]["mask"].sum() == 1


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [(Image.new("L", (32, 24), 200), "dark background"), (bar(0, (20, 20)), "of one size")],
)
def test_a_bad_photograph_costs_no_dataset_and_blocks_no_retry(photos, tmp_path, spoilt, reason):
    import_images(photos, tmp_path / "old.zarr", views="ring:8")
    spoilt.save(photos / "obj2__90.png")
    for name in ("old.zarr", "new.zarr"):
        with pytest.raises(EigenposeError, match=rf"obj2__90\.png.*{reason}"):
            import_images(photos, tmp_path / name, views="ring:8", overwrite=True)
    assert angles_shown(open_dataset(tmp_path / "old.zarr")) == list(ANGLES)
    bar(45).save(photos / "obj2__90.png")
    assert angles_shown(import_images(photos, tmp_path / "new.zarr", views="ring:8"))[2] == 45
    with pytest.raises(EigenposeError, match="the folder has changed"):
        import_images(photos, tmp_path / "old.zarr", views="ring:8")


def test_matrices_and_quaternions_give_the_same_rotation(tmp_path):
    turn = Rotation.from_rotvec([0.3, -1.1, 0.7])
    columns = {",".join(MATRIX): turn.as_matrix().ravel(), "qx,qy,qz,qw": turn.as_quat()}
    for names, values in columns.items():
        text = f"file,{names},tx,ty,tz\na.png,{','.join(f'{v:.5f}' for v in values)},1,2,3"
        (pose,) = read_pose_table(table(tmp_path, text)).camera_from_object
        assert np.allclose(pose[:3], np.column_stack([turn.as_matrix(), [1, 2, 3]]), atol=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFile;Azimuth (deg)\r\na.png;7,5\r\n;\r\nb c.png;-90\r\n",
        "My turntable, May\n\nazimuth_deg\tnote\timage\n7.5\tx\ta.png\n\u221290\t\tb c.png",
        'sep=,\n"FILE" , "ANGLE",\n"a.png", "7.5",\n\nb c.png, -9e1,\n',
    ],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    clean = read_pose_table(table(tmp_path, "file,azimuth_deg\na.png,7.5\nb c.png,-90\n"))
    saved = read_pose_table(table(tmp_path, text))
    assert saved.files == clean.files == ["a.png", "b c.png"]
    assert np.allclose(saved.camera_from_object, clean.camera_from_object, equal_nan=True)


@pytest.mark.parametrize("cell", ["1,250.5", "1.250,5", "1\u00a0250,5"])
def test_thousands_are_read_where_a_decimal_mark_settles_them(tmp_path, cell):
    poses = read_pose_table(table(tmp_path, f"file;angle;tx;ty;tz\na.png;0;0;0;{cell}"))
    assert poses.camera_from_object[0, 2, 3] == 1250.5


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a.png,0\nb.png,5", "no header"),
        ("file,angle\n", "no rows"),
        ("file,angle\na.png,0\nb.png,", "line 3: azimuth is ''"),
        ("file,angle\na.png,nan", "line 2: azimuth is 'nan'"),
        ("file,angle\na.png,7,5", "line 2: has more cells"),
        ("file,angle\na.png,0\na.png,5", "line 3: a.png is listed twice"),
        ("file,angle,roll_rad\na.png,0,1", "'rollrad' is not understood"),
        ("file,angle,tx,ty\na.png,0,1,2", "no tz column"),
        ("file;angle;tx;ty;tz\na.png;0;0;0;1,250", "reads two ways"),
        (f"file,{','.join(MATRIX)}\na.png,1,0,0,0,1,0,0,0,-1", "not a rotation"),
        ("file,qw,qx,qy,qz\na.png,1,1,0,0", "not a unit quaternion"),
        ("file,angle,light\na.png,0,0\nb.png,0,1\nc.png,5,0", "line 4: this pose needs one row"),
        ("file,angle\nlost.png,0", "lists lost.png, which is not in"),
    ],
)
def test_a_csv_that_cannot_be_trusted_is_refused_with_the_cause(tmp_path, text, reason):
    with pytest.raises(EigenposeError, match=reason):
        import_images(tmp_path, poses=table(tmp_path, text))
