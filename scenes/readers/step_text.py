"""STEP and IGES text, edited before cascadio reads it: it meshes hidden things, and one file."""

import re
from collections.abc import Iterator
from pathlib import Path

from .textures import decoded, part_file

_END = b"\nENDSEC;\nEND-ISO-10303-21;\n"
_USAGE = b"NEXT_ASSEMBLY_USAGE_OCCURRENCE"
_STRING_OR_COMMENT = rb"'[^']*'|/\*.*?\*/"
_STATEMENT = re.compile(rb"(?s)((?:[^';/]++|" + _STRING_OR_COMMENT + rb"|/)*+);")
_LISTS = re.compile(
    rb"(SHAPE|PRESENTATION)_REPRESENTATION|_SHELL\(|SURFACE_MODEL|GEOMETRIC_SET|TESSELLATED_SOLID"
)


def _references(body: bytes) -> list[int]:
    return [int(number) for number in re.findall(rb"#(\d+)", body)]


class _Entities:
    """A STEP file's entities by number, with no blanks, comments or free text."""

    def __init__(self, data: bytes) -> None:
        self.bodies: dict[int, bytes] = {}
        self.written: dict[int, bytes] = {}  # as in the file
        self._header, start = b"", 0
        while statement := _STATEMENT.match(data, start):
            bare = re.sub(rb"(?s)" + _STRING_OR_COMMENT, self._blank, statement[1])
            if found := re.fullmatch(rb"#(\d+)=(.*)", b"".join(bare.split())):
                self.bodies[int(found[1])], self.written[int(found[1])] = found[2], statement[1]
            elif not self.bodies:
                self._header += statement[0]
            start = statement.end()
        self._last = max(self.bodies, default=0)

    @staticmethod
    def _blank(found: re.Match[bytes]) -> bytes:
        if found[0].startswith(b"/*"):
            return b""
        # The names of units and of ready-made colours carry meaning, and are plain words.
        return found[0] if re.fullmatch(rb"'\w*'", found[0]) else b"''"

    def __bytes__(self) -> bytes:
        lines = (b"\n#%d=%s;" % entity for entity in self.bodies.items())
        return b"".join([self._header, *lines, _END])

    def of_type(self, name: bytes) -> Iterator[tuple[int, list[int]]]:
        """The number of each entity whose type ends so, and those that it refers to."""
        for number, body in list(self.bodies.items()):
            if name + b"(" in body:
                yield number, _references(body)

    def add(self, body: bytes) -> int:
        self._last += 1
        self.bodies[self._last] = body
        return self._last

    def merge(self, other: "_Entities") -> int:
        """Take in another file's entities. Returns what was added to their numbers."""
        offset, self._last = self._last, self._last + other._last
        for number, body in other.bodies.items():
            self.bodies[number + offset] = re.sub(
                rb"#(\d+)", lambda found: b"#%d" % (int(found[1]) + offset), body
            )
        return offset

    def shapes(self) -> dict[int, int]:
        """Each product definition's shape representation."""
        links = (each for _, each in self.of_type(b"SHAPE_DEFINITION_REPRESENTATION"))
        shapes = {_references(self.bodies[owner])[-1]: shape for owner, shape in links}
        return {k: v for k, v in shapes.items() if self.bodies[k].startswith(b"PRODUCT_DEFINITION")}


def _hidden(entities: _Entities) -> tuple[set[int], set[int]]:
    """The shapes that are hidden wherever they are, and the contexts in which one is hidden."""
    waiting = [item for _, items in entities.of_type(b"INVISIBILITY") for item in items]
    shapes, contexts = set(), set()
    for number in waiting:
        if number in shapes:
            continue
        shapes.add(number)
        body = entities.bodies.get(number, b"")
        if body.startswith((b"PRESENTATION_LAYER_ASSIGNMENT", b"MECHANICAL_DESIGN_GEOMETRIC")):
            waiting += _references(body.partition(b")")[0])
        elif found := re.match(rb"\w*STYLED_ITEM\([^,]*,(\(.*?\)|\$),#(\d+)(?:,#\d+(.*))?", body):
            styles = (entities.bodies.get(style, b"") for style in _references(found[1]))
            where = [_references(s)[-1] for s in styles if s.startswith(b"PRESENTATION_STYLE_BY")]
            where += _references(found[3] or b"")[-1:]
            contexts.update(where)
            waiting += [] if where else [int(found[2])]
    return shapes, contexts


def _hide_instances(entities: _Entities, contexts: set[int]) -> None:
    """Move parts of an assembly under a parent that no root leads to, being its own child."""
    links = [each for _, each in entities.of_type(b"SHAPE_DEFINITION_REPRESENTATION")]
    links += [each[::-1] for _, each in entities.of_type(b"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION")]
    placements = {link[0] for link in links if link[-1] in contexts}
    for number, (owner, _) in entities.of_type(b"SHAPE_DEFINITION_REPRESENTATION"):
        if owner in placements:  # Open CASCADE would look for the part to give it a style
            del entities.bodies[number]
    named = {part for each in placements for part in _references(entities.bodies[each])}
    for number, (parent, child, *_) in entities.of_type(_USAGE):
        if number in named:
            orphan, usage = entities.add(entities.bodies[parent]), _USAGE + b"('','','',#%d,#%d,$)"
            entities.bodies[number] = usage % (orphan, child)
            entities.add(usage % (orphan, orphan))


def _remove_hidden(entities: _Entities) -> None:
    shapes, contexts = _hidden(entities)
    _hide_instances(entities, contexts)
    for number, body in entities.bodies.items():
        if _LISTS.search(body) and (found := re.search(rb",\((#[\d,#]+)\)", body)):
            kept = [item for item in _references(found[1]) if item not in shapes]
            if number in shapes:  # its axes stay, for the assembly that it is placed in
                kept = [item for item in kept if entities.bodies[item].startswith(b"AXIS2")]
            listed = b",".join(b"#%d" % item for item in kept)
            entities.bodies[number] = body[: found.start(1)] + listed + body[found.end(1) :]


def _unescaped(text: bytes) -> str:
    def character(found: re.Match[str]) -> str:
        return bytes.fromhex(found[1] or f"00{found[2]}").decode("utf-16-be")

    name = re.sub(r"\\X2\\(\w+)\\X0\\|\\X\\(\w\w)", character, re.sub("[\r\n]", "", decoded(text)))
    return name.replace("''", "'")


def _part_files(entities: _Entities) -> dict[int, str]:
    """The name of the file for each product definition that is kept in another."""
    names = {
        number: _unescaped(found[1])
        for kind in (b"DOCUMENT_FILE", b"DOCUMENT")
        for number, _ in entities.of_type(kind)
        if (found := re.search(rb"(?i)'((?:[^']|'')*\.ste?p)'", entities.written[number]))
    }

    def inherit(number: int, sources: list[int]) -> None:
        names.update((number, names[source]) for source in sources if source in names)

    # A file belongs to a definition, or to a document's version and so to the document.
    for number, (version, _, *documents) in entities.of_type(b"WITH_ASSOCIATED_DOCUMENTS"):
        inherit(number, documents)
        inherit(version, documents)
    for _, (document, version) in entities.of_type(b"DOCUMENT_PRODUCT_EQUIVALENCE"):
        inherit(document, [version])
    for _, (document, *definitions) in entities.of_type(b"APPLIED_DOCUMENT_REFERENCE"):
        for definition in definitions:
            inherit(definition, [document])
    return names


def _place(entities: _Entities, parent: tuple[int, int], child: tuple[int, int]) -> None:
    """Put a product, as (definition, shape), in another at its origin."""
    add = entities.add
    axes = add(b"AXIS2_PLACEMENT_3D('',#%d,$,$)" % add(b"CARTESIAN_POINT('',(0.,0.,0.))"))
    motion = add(b"ITEM_DEFINED_TRANSFORMATION('','',#%d,#%d)" % (axes, axes))
    relation = add(
        b"(REPRESENTATION_RELATIONSHIP('','',#%d,#%d)" % (child[1], parent[1])
        + b"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION(#%d)" % motion
        + b"SHAPE_REPRESENTATION_RELATIONSHIP())"
    )
    usage = add(_USAGE + b"('','','',#%d,#%d,$)" % (parent[0], child[0]))
    placement = add(b"PRODUCT_DEFINITION_SHAPE('','',#%d)" % usage)
    add(b"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION(#%d,#%d)" % (relation, placement))


def _whole(data: bytes, path: Path, opened: tuple[Path, ...]) -> _Entities:
    entities = _Entities(data)
    _remove_hidden(entities)
    shapes, roots = entities.shapes(), {}
    filled = {ends[0] for _, ends in entities.of_type(_USAGE)}
    for _, ends in entities.of_type(b"SHAPE_REPRESENTATION_RELATIONSHIP"):
        filled.update(ends if len(ends) == 2 else ())
    for definition, name in _part_files(entities).items():
        if not (shape := shapes.get(definition)) or filled & {definition, shape}:
            continue
        if not entities.bodies[shape].startswith(b"SHAPE_REPRESENTATION"):  # it is here after all
            continue
        file = part_file(name, path, opened)
        if file not in roots:
            part = _whole(file.read_bytes(), file, (*opened, file))
            inner, offset = {ends[1] for _, ends in part.of_type(_USAGE)}, entities.merge(part)
            roots[file] = [
                (k + offset, v + offset) for k, v in part.shapes().items() if k not in inner
            ]
        for root in roots[file]:
            _place(entities, (definition, shape), root)
    return entities


def visible_step(data: bytes, path: Path) -> bytes:
    """A STEP file with the parts that it keeps in other files, and less all that is invisible."""
    has_parts = b"DOCUMENT" in data and re.search(rb"(?i)DOCUMENT[^;]*\.ste?p'", data)
    if b"INVISIBILITY" not in data and not has_parts:
        return data
    return bytes(_whole(data, path, (path.resolve(),)))


def visible_iges(data: bytes) -> bytes:
    """An IGES file less its blanked entities.

    Each is listed in an index of names (entity 402, form 12). It is then no root, and is meshed
    only as a part of something that shows.
    """
    sections: dict[bytes, list[bytes]] = {bytes([letter]): [] for letter in b"SGDPT"}
    for line in data.splitlines():
        sections.get(line[72:73], []).append(line[:72])
    directory, parameters = sections[b"D"], sections[b"P"]
    blanked = [2 * i + 1 for i, line in enumerate(directory[::2]) if line[65:66] == b"1"]
    if not blanked or not sections[b"G"][0].lstrip().startswith((b",", b"1H,")):
        return data
    lines = [b"402,%d," % len(blanked), *(b"1Ha,%d," % number for number in blanked)]
    lines[-1] = lines[-1][:-1] + b";"
    owner = len(directory) + 1
    for fields in ([len(parameters) + 1, *[0] * 7], [0, 0, len(lines), 12, 0, 0, 0, 0]):
        directory.append(b"".join(b"%8d" % field for field in [402, *fields]))
    parameters += [b"%-64s%8d" % (line, owner) for line in lines]
    sections[b"T"] = [b"".join(b"%s%7d" % (k, len(v)) for k, v in sections.items() if k != b"T")]
    return b"".join(
        b"%-72s%s%7d\n" % (line, letter, number)
        for letter, lines in sections.items()
        for number, line in enumerate(lines, 1)
    )
