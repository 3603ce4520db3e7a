"""Reading and cleaning one large mesh in each common format, in a fresh process each time.

python benchmarks/load_models.py [--quick]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import measure_command, print_header, print_row
from PIL import Image

READ = """import sys
from eigenpose.scenes import load_model
from eigenpose.scenes.surface import prepare_surface
prepare_surface(load_model(sys.argv[1]))"""


def bumpy_torus(n):
    """Vertices, 2 n² faces, and texture coordinates."""
    u, v = np.mgrid[:n, :n].reshape(2, -1)
    a, b = 2 * np.pi * u / n, 2 * np.pi * v / n
    tube = 1 + 0.02 * np.sin(9 * a) * np.cos(7 * b)
    ring = 3 + tube * np.cos(b)
    quads = np.c_[*((u + i) % n * n + (v + j) % n for i, j in ((0, 0), (1, 0), (1, 1), (0, 1)))]
    vertices = np.c_[ring * np.cos(a), ring * np.sin(a), tube * np.sin(b)]
    return vertices, np.r_[quads[:, :3], quads[:, [0, 2, 3]]], np.c_[u, v] / n


def lines(form, array):
    return (form * len(array) % tuple(array.ravel().tolist())).encode()


def files(vertices, faces, uv):
    """Each file's title, name and content."""
    header = (
        f"ply\nformat %s 1.0\nelement vertex {len(vertices)}\nproperty float x\nproperty float y\n"
        f"property float z\nelement face {len(faces)}\nproperty list uchar int vertex_indices\n"
        "end_header\n"
    ).encode()
    rows = np.zeros(len(faces), [("size", "u1"), ("indices", "<i4", 3)])
    rows["size"], rows["indices"] = 3, faces
    body = vertices.astype("<f4").tobytes() + rows.tobytes()
    yield "Binary PLY", "a.ply", header % b"binary_little_endian" + body
    body = lines("%.7f %.7f %.7f\n", vertices) + lines("3 %d %d %d\n", faces)
    yield "Text PLY", "a.ply", header % b"ascii" + body
    rows = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "u2")])
    rows["corners"] = vertices[faces]
    yield "Binary STL", "a.stl", bytes(80) + len(faces).to_bytes(4, "little") + rows.tobytes()
    points = lines("v %.7f %.7f %.7f\n", vertices)
    yield "OBJ", "a.obj", points + lines("f %d %d %d\n", faces + 1)
    body = lines("vt %.6f %.6f\n", uv) + lines("vn %.4f %.4f %.4f\n", vertices) + b"usemtl a\n"
    body += lines("f %d/%d/%d %d/%d/%d %d/%d/%d\n", faces.repeat(3, axis=1) + 1)
    yield "OBJ with normals and a texture", "a.obj", b"mtllib a.mtl\n" + points + body


if __name__ == "__main__":
    mesh, repeats, first = bumpy_torus(1000), 1 if "--quick" in sys.argv else 3, None
    print_header("2 000 000 triangles", "Seconds", "Times binary PLY", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
        Image.new("RGB", (256, 256), "orange").save(Path(folder, "a.png"))
        for title, name, content in files(*mesh):
            (path := Path(folder, name)).write_bytes(content)
            runs = [measure_command(sys.executable, "-c", READ, path) for _ in range(repeats)]
            seconds, megabytes = min(runs)
            first = first or seconds
            print_row(title, seconds, seconds / first, megabytes)
