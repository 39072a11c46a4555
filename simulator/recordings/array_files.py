"""Open the files of NumPy, MATLAB and SDRangel."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from simulator.core.arrays import Array
from simulator.recordings import contents
from simulator.recordings.recording import Recording, whole
from simulator.recordings.sources import (
    Amplified,
    Arrayed,
    Interleaved,
    Source,
    require_room,
    scaled,
)

_RATE_NAMES = ("fs", "samplerate", "samplingrate", "samprate", "sampleratehz")
_CENTER_NAMES = ("fc", "centerfrequency", "centerfreq", "centerhz")
_MATLAB_NUMBERS = ("double", "single", "int", "uint")


def open_npy(file: Path) -> Recording:
    try:
        array = np.load(file, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"it is truncated, or is not a NumPy array of numbers ({error})") from None
    _require_samples(array)
    return whole(Arrayed(file))


def _require_samples(array: Array) -> None:
    is_numeric = isinstance(array, np.ndarray) and array.dtype.kind in "iufc"
    if not is_numeric or array.ndim not in (1, 2):
        raise ValueError("it must hold numbers of shape (samples,) or (channels, samples)")
    if array.dtype.kind != "c" and array.ndim == 2 and 2 in array.shape:
        raise ValueError(
            "two real rows could be I and Q, or two receivers. Save them as one complex array, "
            "or pass the array to recordings.from_array"
        )


def open_mat(file: Path) -> Recording:
    """Its one array of samples, with the rate and centre of scalars such as `fs` and `fc`."""
    from scipy.io import matlab

    try:
        is_hdf5 = matlab.matfile_version(file)[0] == 2
        variables = _hdf5_variables(file) if is_hdf5 else _classic_variables(file)
    except (matlab.MatReadError, OSError, IndexError, TypeError, KeyError) as error:
        raise ValueError(f"it is truncated, or is not a MATLAB file ({error})") from None
    samples = _samples_among({name: x for name, x in variables.items() if x.size > 1})
    _require_samples(samples)
    samples = samples.T if samples.shape[0] > samples.shape[-1] else samples
    scalars = {
        name.lower().replace("_", ""): float(x.real.item())
        for name, x in variables.items()
        if x.size == 1
    }
    rate = next((scalars[name] for name in _RATE_NAMES if name in scalars), None)
    center = next((scalars[name] for name in _CENTER_NAMES if name in scalars), None)
    return whole(Arrayed(np.atleast_2d(samples)), rate, center)


def _classic_variables(file: Path) -> dict[str, Array]:
    from scipy.io import loadmat, whosmat

    shapes = {name: x for name, x, kind in whosmat(file) if kind.startswith(_MATLAB_NUMBERS)}
    require_room(8 * sum(map(math.prod, shapes.values())))
    loaded = loadmat(file, variable_names=list(shapes)) if shapes else {}
    return {name: loaded[name] for name in shapes}


def _hdf5_variables(file: Path) -> dict[str, Array]:
    """Version 7.3 is HDF5, in which a complex number is a pair of fields."""
    import h5py

    with h5py.File(file) as stored:
        own = [name for name in stored if isinstance(stored.get(name, getlink=True), h5py.HardLink)]
        datasets = {name: stored[name] for name in own if _holds_numbers(stored[name])}
        require_room(8 * sum(dataset.size for dataset in datasets.values()))
        arrays = {name: np.asarray(dataset) for name, dataset in datasets.items()}
    return {
        name: _complex(x["real"], x["imag"]) if x.dtype.names else x for name, x in arrays.items()
    }


def _holds_numbers(entry: object) -> bool:
    import h5py

    if not isinstance(entry, h5py.Dataset) or entry.external or entry.is_virtual:
        return False
    kind = np.bytes_(entry.attrs.get("MATLAB_class", "double")).decode()
    return kind.startswith(_MATLAB_NUMBERS) and "MATLAB_empty" not in entry.attrs


def _complex(real: Array, imaginary: Array) -> Array:
    return scaled(real) + 1j * scaled(imaginary)


def _samples_among(arrays: dict[str, Array]) -> Array:
    """The only complex array, or else the pair I and Q, or else the only array."""
    candidates = {name: x for name, x in arrays.items() if x.dtype.kind == "c"}
    named = {name.lower(): x for name, x in arrays.items()}
    if not candidates and {"i", "q"} <= set(named) and named["i"].shape == named["q"].shape:
        return _complex(named["i"], named["q"])
    candidates = candidates or arrays
    if len(candidates) != 1:
        raise ValueError(
            f"it holds {len(candidates)} arrays that could be the samples "
            f"({', '.join(candidates) or 'structs and cells are not searched'}): "
            "load it, and pass the right one to recordings.from_array"
        )
    return next(iter(candidates.values()))


def open_sdriq(file: Path) -> Recording:
    head = contents.head_of(file)
    if contents.container(head) != "sdriq":
        raise ValueError(
            "its header does not match its checksum: it is damaged, or an early SDRangel wrote it"
        )
    header = contents.SDRIQ_HEADER
    rate, center_hz, time, bits, _, _ = header.unpack_from(head)
    if bits not in (16, 24):
        raise ValueError(f"its header states samples of {bits} bits, and not 16 or 24")
    ranges = ((header.size, file.stat().st_size - header.size),)
    source: Source = Interleaved(file, "ci16_le" if bits == 16 else "ci32_le", 1, ranges)
    if bits == 24:
        source = Amplified(source, 2.0 ** (32 - bits))
    # Early versions count seconds since 1970, and later ones milliseconds.
    epoch_ns = time * (10**9 if time < 10**10 else 10**6)
    recording = whole(source, rate, center_hz)
    return replace(recording, epoch_ns=epoch_ns if 0 < epoch_ns < 2**63 else None)
