"""What a name says by its spelling alone."""

DENSITIES = ("_lpdf", "_lpmf")
UNNORMALISED = ("_lupdf", "_lupmf")
CONDITIONED = (*DENSITIES, *UNNORMALISED, "_cdf", "_lcdf", "_lccdf")  # Called with a bar.
EFFECTS = ("_rng", "_lp", "_jacobian")
BOUNDS = ("lower", "upper", "offset", "multiplier")
FROM_PLUGINS: set[str] = set()  # Filled as their functions join the library.

# Beside the grammar's keywords.
_RESERVED = {*BOUNDS, "repeat", "until", "then", "true", "false"}
_RESERVED |= {"typedef", "struct", "var", "export", "extern", "static", "auto"}


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name.endswith("__")


def is_extra(name: str) -> bool:
    """Whether the library has this name though Stan does not, so that a Stan program may define it."""
    families = ("half_normal", "half_cauchy", "half_student_t")
    extras = ("softplus", "relu", "int_divide", "loglogistic_lccdf")
    return name in extras or name in FROM_PLUGINS or name.startswith(families)


def normalised(name: str) -> str:
    """`_lupdf` and `_lupmf` are other spellings of `_lpdf` and `_lpmf`: constants are always kept."""
    return name[:-4] + name[-3:] if name.endswith(UNNORMALISED) else name


def family(name: str) -> str:
    return name.rpartition("_")[0]
