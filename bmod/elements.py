"""How one element of a variable is named, in messages and in summaries."""


def element_name(variable: str, shape: tuple[int, ...], position: int) -> str:
    """The element at a flat, row-major position, as the model would write it: `m[1,2]`."""
    indices = []
    for size in reversed(shape):
        position, index = divmod(position, size)
        indices.append(str(index + 1))
    return f"{variable}[{','.join(reversed(indices))}]" if shape else variable
