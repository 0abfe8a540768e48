"""The language's types without their sizes, and the promotions between them."""

from dataclasses import dataclass

_AS_COMPLEX = {
    "real": "complex",
    "vector": "complex_vector",
    "row_vector": "complex_row_vector",
    "matrix": "complex_matrix",
}
_AS_REAL = {complex: real for real, complex in _AS_COMPLEX.items()}
_OWN_AXES = {"vector": 1, "row_vector": 1, "matrix": 2}
_OWN_AXES |= {_AS_COMPLEX[base]: axes for base, axes in _OWN_AXES.items()}
_PROMOTIONS = {("int", "real"): 1, ("int", "complex"): 2, **dict.fromkeys(_AS_COMPLEX.items(), 1)}


@dataclass(frozen=True, slots=True)
class Type:
    """An array of `dims` dimensions of `base`; with none, the base itself."""

    base: str
    dims: int = 0
    members: tuple[Type, ...] = ()  # If the base is "tuple".

    @property
    def rank(self) -> int:
        """How many indices reach a scalar or a tuple."""
        return self.dims + _OWN_AXES.get(self.base, 0)

    @property
    def is_int(self) -> bool:
        return self.base == "int"

    @property
    def is_discrete(self) -> bool:
        return all(leaf.is_int for leaf in self.leaves)

    @property
    def is_complex(self) -> bool:
        return self.base in _AS_REAL

    @property
    def is_compound(self) -> bool:
        """Whether it holds tuples or complex numbers. Any other type is *plain*."""
        return self.base in _AS_REAL or bool(self.members)

    @property
    def parts(self) -> tuple[Type, ...]:
        """What a compound is kept as: a real and an imaginary part, or an array for each member."""
        if self.is_complex:
            return (self.real_part(),) * 2
        return tuple(member.array(self.dims) for member in self.members)

    @property
    def leaves(self) -> tuple[Type, ...]:
        """The plain types that its parts come down to."""
        return tuple(leaf for part in self.parts for leaf in part.leaves) or (self,)

    def array(self, dims: int = 1) -> Type:
        return Type(self.base, self.dims + dims, self.members)

    def as_real(self) -> Type:
        return Type("real", self.dims) if self.is_int else self

    def as_complex(self) -> Type:
        return Type(_AS_COMPLEX.get(self.as_real().base, self.base), self.dims, self.members)

    def real_part(self) -> Type:
        return Type(_AS_REAL.get(self.base, self.base), self.dims, self.members)

    def common(self, other: Type) -> Type | None:
        """The narrowest type that both promote to."""
        if self.dims != other.dims or len(self.members) != len(other.members):
            return None
        if self.members:
            members = tuple(filter(None, map(Type.common, self.members, other.members, strict=True)))
            return Type("tuple", self.dims, members) if len(members) == len(self.members) else None
        if self.base == other.base or (other.base, self.base) in _PROMOTIONS:
            return self
        return other if (self.base, other.base) in _PROMOTIONS else None

    def promotes_to(self, other: Type) -> bool:
        return self.common(other) == other

    def steps_to(self, other: Type) -> int:
        """How many promotions lead to a type that this one promotes to."""
        return _PROMOTIONS.get((self.base, other.base)) or sum(
            map(Type.steps_to, self.members, other.members, strict=False)
        )

    def __str__(self) -> str:
        members = ", ".join(map(str, self.members)) + "," * (len(self.members) == 1)
        base = f"tuple({members})" if members else self.base
        return f"array[{',' * (self.dims - 1)}] {base}" if self.dims else base


def tuple_of(*members: Type) -> Type:
    return Type("tuple", members=members)


INT = Type("int")
REAL = Type("real")
VECTOR = Type("vector")
ROW_VECTOR = Type("row_vector")
MATRIX = Type("matrix")
COMPLEX = Type("complex")
COMPLEX_VECTOR = Type("complex_vector")
COMPLEX_MATRIX = Type("complex_matrix")
VOID = Type("void")
FUNCTION = Type("function")  # Of a user function's name, as the argument of a higher-order function.
