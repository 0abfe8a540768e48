"""The language's types without their sizes, and the promotions between them."""

from dataclasses import dataclass

_OWN_AXES = {"vector": 1, "row_vector": 1, "matrix": 2}


@dataclass(frozen=True, slots=True)
class Type:
    """An array of `dims` dimensions of `base`; with none, the base itself."""

    base: str
    dims: int = 0

    @property
    def rank(self) -> int:
        """How many indices reach a scalar."""
        return self.dims + _OWN_AXES.get(self.base, 0)

    @property
    def is_int(self) -> bool:
        return self.base == "int"

    def array(self, dims: int = 1) -> "Type":
        return Type(self.base, self.dims + dims)

    def as_real(self) -> "Type":
        return Type("real", self.dims) if self.is_int else self

    def promotes_to(self, other: "Type") -> bool:
        return other in (self, self.as_real())

    def __str__(self) -> str:
        return f"array[{',' * (self.dims - 1)}] {self.base}" if self.dims else self.base


INT = Type("int")
REAL = Type("real")
VECTOR = Type("vector")
ROW_VECTOR = Type("row_vector")
MATRIX = Type("matrix")
VOID = Type("void")
FUNCTION = Type("function")  # Of a user function's name, as the argument of a higher-order function.
