"""Small model files in every format, written without the libraries that read them."""

import base64
import io
import json
import struct
import zipfile

import numpy as np
import trimesh
from manifold3d import Manifold
from PIL import Image

from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene


def part():
    """A block with a step, a round boss and a hole: no symmetry, flat and curved faces."""
    solid = Manifold.cube((40, 24, 8)) + Manifold.cube((9, 15, 21))
    solid += Manifold.cylinder(15, 6, 6, 20).translate((30, 8, 1))
    solid -= Manifold.cylinder(30, 3, 3, 16).translate((18, 17, -5))
    mesh = solid.to_mesh64()
    return np.array(mesh.vert_properties) + np.array([3, -5, 2]), np.array(mesh.tri_verts, int)


def photograph(model, **options):
    """Images, masks and poses of a few views."""
    options = {"views": "random:5", "size": 48, "lights": "head+dir:1,2,3", "up": "z"} | options
    dataset = render_dataset(make_scene(model, **options))
    images, mask = (dataset.read(name).astype(np.float32) for name in ("images", "mask"))
    return images, mask, dataset.camera_from_object


def relative_rms(images, reference):
    return np.linalg.norm(images - reference) / np.linalg.norm(reference)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.array(pixels, np.uint8)).save(file, "PNG")
    return file.getvalue()


def words(array, between=" "):
    return between.join(map(repr, np.ravel(array).tolist()))


def rows(start, array):
    return "".join(f"{start}{words(row)}\n" for row in array)


def obj(vertices, faces):
    return rows("v ", vertices) + rows("f ", [np.add(face, 1) for face in faces])


def off(vertices, faces):
    polygons = rows("", [[len(face), *face] for face in faces])
    return f"OFF\n{len(vertices)} {len(faces)} 0\n{rows('', vertices)}{polygons}"


def ply_header(n_vertices, n_faces, encoding="ascii", vertex="", face="", comment=""):
    return (
        f"ply\nformat {encoding} 1.0\n{comment}element vertex {n_vertices}\n"
        f"property double x\nproperty double y\nproperty double z\n{vertex}"
        f"element face {n_faces}\nproperty list uchar int vertex_indices\n{face}end_header\n"
    )


def text_ply(vertices, faces):
    return ply_header(len(vertices), len(faces)) + off(vertices, faces).split("\n", 2)[2]


def binary_ply(vertices, faces, **extras):
    header = ply_header(len(vertices), len(faces), "binary_big_endian", **extras).encode()
    polygons = b"".join(struct.pack(f">B{len(face)}i", len(face), *face) for face in faces)
    return header + np.asarray(vertices, ">f8").tobytes() + polygons


def text_stl(vertices, faces):
    loops = (f"outer loop\n{rows('vertex ', vertices[face])}endloop" for face in faces)
    facets = "".join(f"facet normal 0 0 0\n{loop}\nendfacet\n" for loop in loops)
    return f"solid part\n{facets}endsolid part\n"


def binary_stl(vertices, faces):
    facets = (struct.pack("<12x9f2x", *vertices[face].ravel()) for face in faces)
    return struct.pack("<80sI", b"solid but binary".ljust(80), len(faces)) + b"".join(facets)


class Gltf:
    """A document with one mesh in one node, to be added to."""

    def __init__(self, vertices, faces):
        self.tree = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        self.attributes = {"POSITION": self.add(np.float32(vertices))}
        self.primitive = {
            "attributes": self.attributes,
            "indices": self.add(np.uint32(faces).ravel()),
        }
        self.node = {"mesh": 0}
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [self.node]}
        self.tree |= {"scenes": [{"nodes": [0]}]}

    def add(self, array, **fields):
        number, size = len(self.tree["accessors"]), array.nbytes
        self.tree["buffers"].append({"uri": self.uri(array.tobytes()), "byteLength": size})
        self.tree["bufferViews"].append({"buffer": number, "byteLength": size})
        component = {"B": 5121, "h": 5122, "H": 5123, "I": 5125, "f": 5126}[array.dtype.char]
        kind = {1: "SCALAR", 3: "MAT4"}.get(array.ndim) or f"VEC{array.shape[1]}"
        fields |= {"bufferView": number, "componentType": component, "type": kind}
        self.tree["accessors"].append({"count": len(array), **fields})
        return number

    @staticmethod
    def uri(data):
        return "data:application/octet-stream;base64," + base64.b64encode(data).decode()

    def __str__(self):
        return json.dumps(self.tree)


def glb(vertices, faces):
    return trimesh.Trimesh(vertices, faces, process=False).export(file_type="glb")


def threemf(vertices, faces, unit="millimeter", resources="", paint="", files=()):
    points = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in vertices.tolist())
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}" {paint}/>' for a, b, c in faces)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "3D/3dmodel.model",
            f"""<model unit="{unit}" xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
            xmlns:m="http://schemas.microsoft.com/3dmanufacturing/material/2015/02">
            <resources>{resources}<object id="1"><mesh><vertices>{points}</vertices>
            <triangles>{triangles}</triangles></mesh></object></resources>
            <build><item objectid="1"/></build></model>""",
        )
        for name, data in files:
            archive.writestr(name, data)
    return file.getvalue()


def dae(vertices, faces, texture=None):
    """With a texture, the first two coordinates are the texture's too."""

    def source(name, values, params):
        accessor = "".join(f'<param name="{param}" type="float"/>' for param in params)
        return f"""<source id="{name}"><float_array>{words(values)}</float_array>
            <technique_common><accessor>{accessor}</accessor></technique_common></source>"""

    material = f"""<library_images><image id="i"><init_from>{texture}</init_from></image>
        </library_images><library_effects><effect id="e"><profile_COMMON>
        <newparam sid="s"><surface type="2D"><init_from>i</init_from></surface></newparam>
        <newparam sid="t"><sampler2D><source>s</source></sampler2D></newparam>
        <technique sid="c"><lambert><diffuse><texture texture="t" texcoord="uv"/></diffuse>
        </lambert></technique></profile_COMMON></effect></library_effects><library_materials>
        <material id="m"><instance_effect url="#e"/></material></library_materials>"""
    binding = """<bind_material><technique_common><instance_material symbol="m" target="#m"/>
        </technique_common></bind_material>"""
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
        <asset><unit meter="0.01"/><up_axis>Y_UP</up_axis></asset>{material if texture else ""}
        <library_geometries><geometry id="g"><mesh>
        {source("p", vertices, "XYZ")}{source("uv", vertices[:, :2], "ST")}
        <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
        <polylist material="m"><input semantic="VERTEX" source="#v" offset="0"/>
        <input semantic="TEXCOORD" source="#uv" offset="0"/>
        <vcount>{words([len(face) for face in faces])}</vcount><p>{words(np.hstack(faces))}</p>
        </polylist></mesh></geometry></library_geometries>
        <library_visual_scenes><visual_scene id="w"><node><instance_geometry url="#g">
        {binding if texture else ""}</instance_geometry></node></visual_scene>
        </library_visual_scenes><scene><instance_visual_scene url="#w"/></scene></COLLADA>"""


def fbx(vertices, faces, texture=None):
    """With a texture, the first two coordinates are the texture's too."""
    indices = np.hstack([[*face[:-1], ~face[-1]] for face in faces])
    material = f"""Material: 3, "Material::m", "" {{\n}}
        Texture: 4, "Texture::t", "" {{\nRelativeFilename: "{texture}"\n}}"""
    binding = 'C: "OO",3,2\nC: "OP",4,3,"DiffuseColor"'
    return f"""; FBX 7.4.0 project file
        FBXHeaderExtension: {{\nFBXVersion: 7400\n}}
        Objects: {{
        Geometry: 1, "Geometry::part", "Mesh" {{
        Vertices: *{vertices.size} {{\na: {words(vertices, ",")}\n}}
        PolygonVertexIndex: *{indices.size} {{\na: {words(indices, ",")}\n}}
        LayerElementUV: 0 {{\nMappingInformationType: "ByVertice"
        ReferenceInformationType: "Direct"
        UV: *{2 * len(vertices)} {{\na: {words(vertices[:, :2], ",")}\n}}\n}}\n}}
        Model: 2, "Model::part", "Mesh" {{\n}}\n{material if texture else ""}\n}}
        Connections: {{\nC: "OO",1,2\nC: "OO",2,0\n{binding if texture else ""}\n}}\n"""


def usda(vertices, faces):
    return f"""#usda 1.0\n(\nupAxis = "Y"\nmetersPerUnit = 0.01\n)\ndef Mesh "part" {{
        int[] faceVertexCounts = {[3] * len(faces)}
        int[] faceVertexIndices = {faces.ravel().tolist()}
        point3f[] points = {list(map(tuple, vertices.tolist()))}
        uniform token subdivisionScheme = "none"\n}}\n"""


def step(vertices, faces):
    """A faceted solid in millimetres."""
    lines = []

    def add(entity):
        lines.append(f"#{len(lines) + 1}={entity};\n")
        return f"#{len(lines)}"

    def triple(kind, values):
        return add(f"{kind}('',({','.join(f'{value:.12f}' for value in values)}))")

    points, polygons = [triple("CARTESIAN_POINT", vertex) for vertex in vertices], []
    for face in faces:
        a, b, c = vertices[face]
        axes = [triple("DIRECTION", d / np.linalg.norm(d)) for d in (np.cross(b - a, c - a), b - a)]
        frame = add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{','.join(axes)})")
        loop = add(f"POLY_LOOP('',({','.join(points[i] for i in face)}))")
        bound, plane = add(f"FACE_OUTER_BOUND('',{loop},.T.)"), add(f"PLANE('',{frame})")
        polygons.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(polygons)}))")
    solid = add(f"FACETED_BREP('',{shell})")
    unit = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    application = add("APPLICATION_CONTEXT('')")
    context = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
    product = add(f"PRODUCT('part','part','',({context}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('','',{version},{stage})")
    owner = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({owner},{shape})")
    return (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\n"
        f"DATA;\n{''.join(lines)}ENDSEC;\nEND-ISO-10303-21;\n"
    )


def iges(vertices, faces):
    """A bilinear patch with one collapsed side for each triangle, in millimetres."""
    directory, parameters = [], []
    for a, b, c in vertices[faces]:
        points = [",".join(f"{x:.9f}" for x in point) + "," for point in (a, b, c, c)]
        knots = "0.,0.,1.,1.," * 2
        data = [f"128,1,1,1,1,0,0,1,0,0,{knots}1.,1.,1.,1.,", *points, "0.,1.,0.,1.;"]
        owner = len(directory) + 1
        for fields in ([len(parameters) + 1, *[0] * 6, "00000000"], [0, 0, len(data), 0]):
            directory.append("".join(f"{field:>8}" for field in [128, *fields]))
        parameters += [f"{line:64}{owner:8}" for line in data]
    settings = [
        ",,1Ha,1Ha,1Ha,1Ha,32,38,6,308,15,1Ha,1.,2,2HMM,1,1.,",
        "15H20200101.000000,1E-6,99.;",
    ]
    sections = {"S": [""], "G": settings, "D": directory, "P": parameters}
    sections["T"] = ["".join(f"{letter}{len(lines):7}" for letter, lines in sections.items())]
    return "".join(
        f"{line:72}{letter}{number:7}\n"
        for letter, lines in sections.items()
        for number, line in enumerate(lines, 1)
    )


WRITERS = {
    "part.obj": obj,
    "part.off": off,
    "text.ply": text_ply,
    "binary.ply": binary_ply,
    "text.stl": text_stl,
    "binary.stl": binary_stl,
    "part.gltf": Gltf,
    "part.glb": glb,
    "part.3mf": threemf,
    "part.dae": dae,
    "part.fbx": fbx,
    "part.step": step,
    "part.iges": iges,
}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else str(content).encode())
    return path
