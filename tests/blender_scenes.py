"""Small scenes, built inside Blender: `save` runs in a helper, and scripts import the builders."""

import bpy


def cube(name, location=(0, 0, 0), material=None, collection=None):
    """A cube of side 1."""
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    thing = bpy.context.object
    thing.name = name
    if material:
        thing.data.materials.append(material)
    if collection:
        thing.users_collection[0].objects.unlink(thing)
        collection.objects.link(thing)
    return thing


def material(kind="BsdfDiffuse", color=(0.5, 0.5, 0.5), source=None, **settings):
    """One shader, its colour a constant or the output of a `source` node."""
    made = bpy.data.materials.new(kind)
    made.use_nodes = True
    nodes, links = made.node_tree.nodes, made.node_tree.links
    nodes.remove(nodes["Principled BSDF"])
    shader = nodes.new(f"ShaderNode{kind}")
    shader.inputs[0].default_value = (*color, 1)
    links.new(shader.outputs[0], nodes["Material Output"].inputs[0])
    if source:
        node = nodes.new(f"ShaderNode{source}")
        for name, value in settings.items():
            setattr(node, name, value)
        links.new(node.outputs["Color"], shader.inputs[0])
    return made


def plate(paint):
    """The square from -1 to 1 in the xy plane, with u along x and v along y."""
    bpy.ops.mesh.primitive_plane_add(size=2)
    bpy.context.object.data.materials.append(paint)
    return bpy.context.object


def assembly():
    """48 + 36 + 24 triangles in a render, spanning 5 x 5 x 1 less what subdivision rounds off."""
    array = cube("row").modifiers.new("array", "ARRAY")
    array.count, array.relative_offset_displace, array.show_viewport = 3, (2, 0, 0), False
    rounded = cube("rounded", (2, 2, 0)).modifiers.new("smooth", "SUBSURF")
    rounded.levels, rounded.render_levels = 3, 1
    cube("hidden", (0, 0, 50)).hide_render = True
    kit, pair = bpy.data.collections.new("kit"), bpy.data.collections.new("pair")
    bpy.context.scene.collection.children.link(pair)
    cube("part", collection=kit)
    for x in (0, 4):
        holder = bpy.data.objects.new(f"copy{x}", None)
        holder.instance_type, holder.instance_collection = "COLLECTION", kit
        holder.location, holder.scale = (x, 4, 0), (-1, 1, 1)
        pair.objects.link(holder)
    bpy.ops.object.light_add(type="POINT", location=(2, 2, 3))
    bpy.context.object.data.energy = 5000


def textured(image_file, kind="BsdfPrincipled"):
    plate(material(kind, source="TexImage", image=bpy.data.images.load(image_file)))


def painted():
    """A plate that glows green from an image that was never saved."""
    image = bpy.data.images.new("unsaved", 2, 2)
    image.pixels = [0, 1, 0, 1] * 4
    plate(material("Emission", source="TexImage", image=image))


def plain(kind, color):
    plate(material(kind, color))


def doubled():
    plate(material())
    plate(material()).rotation_euler.z = 0.3


def procedural():
    """Generated coordinates give a checkerboard of 2 x 2 red and blue squares."""
    paint = material("BsdfPrincipled", source="TexChecker")
    inputs = paint.node_tree.nodes["Checker Texture"].inputs
    inputs[1].default_value, inputs[2].default_value = (1, 0, 0, 1), (0, 0, 1, 1)
    inputs["Scale"].default_value = 2
    plate(paint)


def vertex_colored():
    mesh = plate(material(source="VertexColor", layer_name="paint")).data
    layer = mesh.color_attributes.new("paint", "FLOAT_COLOR", "POINT")
    for vertex, item in zip(mesh.vertices, layer.data, strict=True):
        item.color = (*((each + 1) / 2 for each in vertex.co), 1)


def in_millimetres():
    cube("part", (10, 20, 30))
    bpy.context.scene.unit_settings.scale_length = 0.001


def curves():
    bpy.ops.object.text_add()
    bpy.ops.curve.primitive_bezier_circle_add(location=(0, 0, 5))
    bpy.context.object.data.bevel_depth = 0.1


def being_edited():
    cube("part", material=material(source="TexNoise"))
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.subdivide()


def nothing():
    bpy.ops.object.camera_add()


def not_a_number():
    cube("broken").data.vertices[0].co.x = float("nan")


def scripted(marker):
    """Would write `marker` if its text block, its object's driver or its material's were run."""
    touch = f"open({marker!r}, 'w').close() or 0"
    text = bpy.data.texts.new("startup.py")
    text.write(touch)
    text.use_module = True
    thing = cube("driven", material=material())
    thing.driver_add("location", 0).driver.expression = touch
    socket = thing.active_material.node_tree.nodes["Diffuse BSDF"].inputs["Roughness"]
    socket.driver_add("default_value").driver.expression = touch


def save(path, builder, *args):
    globals()[builder](*args)
    if path.endswith(".blend"):
        bpy.ops.wm.save_as_mainfile(filepath=path)
    else:
        bpy.ops.wm.usd_export(filepath=path)


def washer(image, fbx):
    """A metal plate that an image's alpha cuts out, also exported to `fbx`."""
    bpy.ops.mesh.primitive_plane_add()
    material = bpy.data.materials.new("washer")
    material.use_nodes = True
    bpy.context.object.data.materials.append(material)
    tree = material.node_tree
    inputs, texture = tree.nodes["Principled BSDF"].inputs, tree.nodes.new("ShaderNodeTexImage")
    inputs["Roughness"].default_value, inputs["Metallic"].default_value = 0.25, 0.75
    texture.image = bpy.data.images.load(image)
    tree.links.new(texture.outputs["Alpha"], inputs["Alpha"])
    bpy.ops.export_scene.fbx(filepath=fbx, axis_forward="Y", axis_up="Z")
