from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from bmod.plugins import Backend, Option, OptionError, build_options, describe_options, option


@dataclass(frozen=True)
class Options:
    width: float = option(1.0, "How wide.")
    steps: int | None = None
    family: Literal["diagonal", "dense"] = "diagonal"
    adapt: bool = True

    def __post_init__(self):
        if self.width <= 0:
            raise ValueError("width must be positive")


BACKEND = Backend("toy", "A toy", Options, load=None)


def test_fields_describe_their_flags():
    assert describe_options(BACKEND) == [
        Option("width", float, 1.0, "How wide.", (), False),
        Option("steps", int, None, "", (), True),
        Option("family", str, "diagonal", "", ("diagonal", "dense"), False),
        Option("adapt", bool, True, "", (), False),
    ]


def test_keywords_become_plain_values_of_the_declared_types():
    options = build_options(BACKEND, {"width": 2, "steps": np.int64(3), "family": "dense", "adapt": False})

    assert options == Options(2.0, 3, "dense", False)
    assert (type(options.width), type(options.steps)) == (float, int)
    assert build_options(BACKEND, {"steps": None}) == Options()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"widht": 2}, "no option 'widht'; the options are width, steps, family, adapt\nhint: .* 'width'"),
        ({"family": "dence"}, "the choices are diagonal, dense\nhint: did you mean 'dense'"),
        ({"width": "2"}, "width must be a number"),
        ({"width": None}, "width must be a number"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"steps": True}, "steps must be a whole number"),
        ({"adapt": 1}, "adapt must be true or false"),
        ({"width": -1}, "width must be positive"),
    ],
)
def test_a_wrong_keyword_is_explained(keywords, message):
    with pytest.raises(OptionError, match=message):
        build_options(BACKEND, keywords)
