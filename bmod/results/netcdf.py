"""The fit file: NetCDF-4 in ArviZ's layout, as docs/fit-file.md defines it.

NetCDF-4 is HDF5 with a dimension scale on every axis. Writing that with h5py is seven times as fast
as with h5netcdf, which would add a sixth to a short run.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from types import UnionType
from typing import Any, get_origin

import h5py
import numpy as np
from numpy.typing import NDArray

from bmod.elements import Axes, Axis
from bmod.plugins import Doubt

from .dimensions import name_dimensions
from .fit import Arrays, Fit
from .hdf5 import appended, refuse_outside_parts, write_shielded
from .records import Run, Variable
from .storage import Destination, FitFileError, Writer, store

FORMAT = 1

# h5py gives a SystemError for an address that is far outside the file.
_DAMAGE = (
    OSError,
    SystemError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    AttributeError,
    ArithmeticError,
)
_DRAW_AXES = ("chain", "draw")
_ESCAPE = "__"  # Ends the name of a variable that is called like an axis. No name in a model ends so.
_SLASH = "%2F"
_BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."


def save(fit: Fit, path: Destination) -> Path:
    return store(writer(fit), path, Path(fit.run.model).stem)


def writer(fit: Fit) -> Writer:
    return partial(write_shielded, partial(_write, fit))


def encode(fit: Fit) -> bytes:
    """The file for other programs, which have no use for its checkpoint."""
    _write(fit, stream := BytesIO(), with_checkpoint=False)
    return stream.getvalue()


def _write(fit: Fit, stream: object, with_checkpoint: bool = True) -> None:
    draw_axes = dict(zip(_DRAW_AXES, map(np.arange, (fit.run.chains, fit.run.draws)), strict=True))
    with h5py.File(stream, "w", track_order=True) as file:
        file.attrs["bmod_format"] = FORMAT
        file.attrs["bmod_run"] = json.dumps(asdict(fit.run), default=lambda array: array.tolist())
        file.attrs["bmod_doubts"] = json.dumps(
            [{"message": text, "severe": bool(severe)} for text, severe in fit.doubts]
        )
        for name, dataset in _write_group(file, "posterior", fit, draw_axes, fit.axes).items():
            dataset.attrs["block"] = fit.blocks[name]
        file["posterior"].attrs.update(
            created_at=fit.run.created,
            inference_library="bmod",
            inference_library_version=fit.run.versions["bmod"],
        )
        for group, arrays, leading, axes in (
            ("sample_stats", fit.stats, draw_axes, {}),
            ("constant_data", fit.data, {}, fit.data_axes),
            ("extras", fit.extras, {}, {}),
        ):
            if arrays:
                _write_group(file, group, arrays, leading, axes)
        if fit.labels:
            labels = file.create_group("labels", track_order=True)
            for name, texts in fit.labels.items():
                _create(labels, name, _texts(texts)).make_scale(name)
        if fit.checkpoint and with_checkpoint:
            group, content = file.create_group("checkpoint"), np.frombuffer(fit.checkpoint, np.uint8)
            axis = group.create_dataset("byte", content.shape, np.uint8)  # It takes no room.
            axis.make_scale(f"{_BARE_AXIS}{len(content):10}")
            _create(group, "records", content).dims[0].attach_scale(axis)


def _write_group(
    file: h5py.File, title: str, arrays: Arrays, leading: Arrays, axes: Mapping[str, Axes]
) -> dict[str, h5py.Dataset]:
    group = file.create_group(title, track_order=True)
    shapes = {name: array.shape[len(leading) :] for name, array in arrays.items()}
    numbered = {
        name: [f"{_stored(name)}_dim_{k}" for k in range(len(shape))] for name, shape in shapes.items()
    }
    reserved = [*_DRAW_AXES, *chain.from_iterable(numbered.values())]
    ranks = {name: len(shape) for name, shape in shapes.items()}
    storable = {
        name: tuple(axis and Axis(_stored(axis.name), axis.labels) for axis in own)
        for name, own in axes.items()
    }
    dimensions = name_dimensions(ranks, storable, reserved)
    scales = {axis: _create(group, axis, coordinates) for axis, coordinates in leading.items()}
    own_axes: dict[str, list[str]] = {name: [] for name in arrays}
    for name, shape in shapes.items():
        for k, axis in enumerate(dimensions[name]):
            own_axes[name].append(axis.name if axis else numbered[name][k])
            if not axis:
                scales[numbered[name][k]] = _create(group, numbered[name][k], np.arange(1, shape[k] + 1))
            elif axis.name not in scales and (given := axes[name][k]):
                scales[axis.name] = _create(group, axis.name, _texts(axis.labels))
                scales[axis.name].attrs["long_name"] = given.name
    for dimension, scale in scales.items():
        scale.make_scale(dimension)
    datasets = {}
    for name, array in arrays.items():
        dataset = datasets[name] = _create(group, _stored(name) + _ESCAPE * (_stored(name) in scales), array)
        for own, dimension in zip(dataset.dims, [*leading, *own_axes[name]], strict=True):
            own.attach_scale(scales[dimension])
    return datasets


def _stored(name: str) -> str:
    """An outcome may be called `y / n`, and a column anything at all, but to HDF5 a name is a path."""
    return "label" if name in ("", ".") else name.replace("/", _SLASH)


def _texts(labels: tuple[str, ...]) -> NDArray[Any]:
    return np.array(labels, h5py.string_dtype())


def _create(group: h5py.Group, name: str, array: NDArray[Any]) -> h5py.Dataset:
    # NetCDF has no booleans, and no empty axis but an unlimited one. These are xarray's ways round that.
    limits = [size or None for size in array.shape] if array.size == 0 else None
    is_bool = array.dtype == bool
    array = array.view(np.int8) if is_bool else array
    whole = array.flags.c_contiguous or array.ndim < 3
    dataset = group.create_dataset(
        name,
        array.shape,
        array.dtype,
        array if whole else None,
        maxshape=limits and tuple(limits),
        track_order=True,
    )
    if not whole:  # The first draws of each chain: h5py would copy them all.
        for index, part in enumerate(array):
            dataset[index] = part
    if is_bool:
        dataset.attrs["dtype"] = "bool"
    return dataset


def read(path: Path, even_empty: bool = False) -> Fit:
    """A run that was stopped in warm-up is empty."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise FitFileError(f"cannot read the fit {path}: {error.strerror}") from None
    with stream:
        if stream.read(4) != b"\x89HDF":
            raise _foreign(path)
        try:
            with h5py.File(stream, "r") as file:  # The same file, even if a run replaces it meanwhile.
                fit = _read_fit(file, path)
            if fit.checkpoint and not fit.run.finished:
                fit.checkpoint += appended(stream)
        except _DAMAGE as error:
            raise FitFileError(
                f"{path} is damaged or incomplete: {error}", hint="copy it again, or run the model again"
            ) from None
    if not (fit.run.draws or even_empty):
        hint = f"`bmod resume {path}` goes on with it"
        raise FitFileError(f"{path} has no draws yet: its run is unfinished", hint=hint)
    fit.path = path
    return fit


def _foreign(path: Path) -> FitFileError:
    return FitFileError(f"{path} is not a bmod fit", hint="give a .nc file that `bmod sample` saved")


def _read_fit(file: h5py.File, path: Path) -> Fit:
    if "bmod_format" not in file.attrs:
        raise _foreign(path)
    if (found := int(file.attrs["bmod_format"])) > FORMAT:
        raise FitFileError(
            f"{path} has format {found}, but this bmod reads up to {FORMAT}", hint="upgrade bmod"
        )
    refuse_outside_parts(file)
    record = json.loads(file.attrs["bmod_run"])
    run = Run(**{field.name: record[field.name] for field in fields(Run) if field.name in record})
    for field in fields(Run):
        if not isinstance(getattr(run, field.name), _kind(field.type)):
            raise ValueError(f"the run's {field.name} is of the wrong type")
    doubts = tuple(Doubt(each["message"], each["severe"]) for each in json.loads(file.attrs["bmod_doubts"]))
    variables = {}
    for name, dataset in _datasets(file["posterior"]).items():
        if dataset.shape[:2] != (run.chains, run.draws):
            raise ValueError(f"{name} does not have {run.chains} chains of {run.draws} draws")
        variables[name] = Variable(dataset.attrs["block"], _array(dataset), _axes(dataset, len(_DRAW_AXES)))
    stats, data, extras = (
        {name: _array(dataset) for name, dataset in _datasets(file.get(group, {})).items()}
        for group in ("sample_stats", "constant_data", "extras")
    )
    data_axes = {name: _axes(each, 0) for name, each in _datasets(file.get("constant_data", {})).items()}
    labels = {name: tuple(dataset.asstr()[...]) for name, dataset in file.get("labels", {}).items()}
    fit = Fit(run, variables, stats, data, extras, doubts, data_axes=data_axes, labels=labels)
    if "checkpoint" in file:
        fit.checkpoint = _array(file["checkpoint/records"]).tobytes()
    return fit


def _kind(annotation: Any) -> Any:
    if annotation is float:
        return int | float
    return annotation if isinstance(annotation, UnionType) else get_origin(annotation) or annotation


def _axes(dataset: h5py.Dataset, leading: int) -> Axes:
    axes = []
    for dimension, size in list(zip(dataset.dims, dataset.shape, strict=True))[leading:]:
        scale = dimension[0]
        if scale.shape != (size,):
            raise ValueError(f"{scale.name} does not have {size} coordinates")
        is_labelled = h5py.check_string_dtype(scale.dtype)
        axes.append(Axis(scale.attrs["long_name"], tuple(scale.asstr()[...])) if is_labelled else None)
    return tuple(axes)


def _datasets(group: Mapping[str, Any]) -> dict[str, h5py.Dataset]:
    return {
        name.removesuffix(_ESCAPE).replace(_SLASH, "/"): group[name]
        for name in group
        if not group[name].is_scale
    }


def _array(dataset: h5py.Dataset) -> NDArray[Any]:
    array: NDArray[Any] = dataset[...]
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{dataset.name} does not hold numbers")
    return array.astype(bool) if dataset.attrs.get("dtype") == "bool" else array
