"""Shader node graphs, written as arithmetic."""

from typing import Any


class Graph:
    """A node tree, emptied, to add nodes to."""

    def __init__(self, owner: Any) -> None:
        """`owner` is a material, a light or a world."""
        if not hasattr(owner.node_tree, "nodes"):
            owner.use_nodes = True
        self._tree = owner.node_tree
        self._tree.nodes.clear()

    def add(self, kind: str, *inputs: Any, **settings: Any) -> Any:
        """Add a node and return its outputs. An input is a socket, a constant or None."""
        node = self._tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, value in zip(node.inputs, inputs, strict=False):
            source = value.socket if isinstance(value, Number) else value
            if hasattr(source, "is_output"):
                self._tree.links.new(source, socket)
            elif source is not None:
                socket.default_value = source
        return node.outputs

    def math(self, operation: str, *inputs: Any, clamp: bool = False) -> "Number":
        return Number(self, self.add("Math", *inputs, operation=operation, use_clamp=clamp)[0])

    def vector(self, operation: str, *inputs: Any) -> Any:
        return self.add("VectorMath", *inputs, operation=operation)["Vector"]

    def scale(self, vector: Any, factor: Any) -> Any:
        return self.vector("SCALE", vector, None, None, factor)

    def dot(self, a: Any, b: Any) -> "Number":
        return Number(self, self.add("VectorMath", a, b, operation="DOT_PRODUCT")["Value"])

    def components(self, vector: Any) -> list["Number"]:
        return [Number(self, socket) for socket in self.add("SeparateXYZ", vector)]

    def mix(self, share: Any, a: Any, b: Any) -> Any:
        """Vector `a` where `share` is 0, and `b` where it is 1."""
        return self.vector("ADD", a, self.scale(self.vector("SUBTRACT", b, a), share))

    def attribute(self, name: str, of: str = "GEOMETRY") -> Any:
        return self.add("Attribute", attribute_name=name, attribute_type=of)["Vector"]


class Number:
    """A scalar socket. Arithmetic on it adds Math nodes."""

    def __init__(self, graph: Graph, socket: Any) -> None:
        self.graph, self.socket = graph, socket

    def __add__(self, other: "Number | float") -> "Number":
        return self.graph.math("ADD", self, other)

    def __mul__(self, other: "Number | float") -> "Number":
        return self.graph.math("MULTIPLY", self, other)

    def __truediv__(self, other: "Number | float") -> "Number":
        return self.graph.math("DIVIDE", self, other)

    def times_plus(self, factor: "Number | float", term: "Number | float") -> "Number":
        return self.graph.math("MULTIPLY_ADD", self, factor, term)
