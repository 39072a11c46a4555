"""What to do with a result: read figures off it, save it and open it again."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator import provenance
from simulator.core.arrays import Real
from simulator.core.files import FilePath, atomic, write_csv
from simulator.core.models import Rate, checked

if TYPE_CHECKING:
    import xarray

SUFFIXES = (".nc", ".csv")
_SATURATED = 1e-4
_WIDEST_BLIND_STEP_DB = 2.0


def as_dataset(result: Any) -> "xarray.Dataset":
    """A sweep, one of its variables, or the trace of a run or a scan."""
    import xarray

    result = getattr(result, "trace", result)
    if isinstance(result, xarray.DataArray):
        return result.to_dataset(name=result.name or "value")
    if not isinstance(result, xarray.Dataset):
        raise ValueError(f"result: must be the result of a sweep or a run, not {result!r:.60}")
    return result


def snr_for_pd(result: "xarray.Dataset", pd: float = 0.9, of: str = "pd") -> "xarray.DataArray":
    """The SNR in dB from which Pd stays at `pd` or more, or NaN if the sweep does not bracket it.

    It interpolates, so sweep in steps of 2 dB or less.
    `of="pd_high"` and `of="pd_low"` give the ends of its interval.
    """
    import xarray
    from scipy.special import ndtri

    wanted, result = checked("pd", pd, Rate), as_dataset(result)
    if "snr_db" not in result.dims or result["snr_db"].dtype.kind not in "if":
        raise ValueError("result: it needs a numeric snr_db axis")
    ordered = result[of].sortby("snr_db")
    snr_db = ordered["snr_db"].values

    def crossing(curve: Real) -> float:
        short = np.flatnonzero(~(curve >= wanted))
        if not len(short) or short[-1] == len(curve) - 1:
            return np.nan
        pair = slice(short[-1], short[-1] + 2)
        if curve[pair][1] > 1 - _SATURATED and np.ptp(snr_db[pair]) > _WIDEST_BLIND_STEP_DB:
            between = "{:g} and {:g} dB".format(*snr_db[pair])
            warnings.warn(f"Pd jumps to 1 between {between}: sweep finer there", stacklevel=2)
            return np.nan
        # The deflection is nearly linear in the SNR as a power ratio.
        deflections = ndtri(
            np.clip(curve[pair], min(_SATURATED, wanted), max(1 - _SATURATED, wanted))
        )
        return 10 * np.log10(np.interp(ndtri(wanted), deflections, 10 ** (snr_db[pair] / 10)))

    return xarray.apply_ufunc(
        crossing, ordered, input_core_dims=[["snr_db"]], vectorize=True
    ).rename("needed_snr_db")


def confusion(result: "xarray.Dataset") -> "xarray.Dataset":
    """The confusion matrix's counts, and the usual measures of a classifier."""
    import xarray

    unit = "trials" if "busy_trials" in result else "frames"
    tp, fp = result["detections"], result["false_alarms"]
    fn, tn = result[f"busy_{unit}"] - tp, result[f"idle_{unit}"] - fp
    measures = {
        "detections": tp,
        "misses": fn,
        "false_alarms": fp,
        "rejections": tn,
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "precision": tp / (tp + fp),
        "negative_predictive_value": tn / (tn + fn),
        "fall_out": fp / (fp + tn),
        "miss_rate": fn / (fn + tp),
        "false_discovery_rate": fp / (fp + tp),
        "accuracy": (tp + tn) / (tp + tn + fp + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
    }
    return xarray.Dataset(measures | ({"auc": result["auc"]} if "auc" in result else {}))


def _suffix(path: FilePath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path}: a result saves as {' or '.join(SUFFIXES)}")
    return suffix


def table(result: "xarray.Dataset") -> Any:
    """A pandas table with a row for each point, without curves and other inner dimensions."""
    inner = [
        name
        for name in ("level", "repeat", "drop", "user", "licensed_channel")
        if name in result.dims
    ]
    flat = result.drop_dims(inner)
    return (
        flat.to_dataframe().reset_index() if flat.dims else flat.expand_dims("point").to_dataframe()
    )


def save(result: Any, path: FilePath) -> None:
    """Save a sweep or a trace: whole as netCDF (.nc), or its table as CSV."""
    result = as_dataset(result)
    if _suffix(path) == ".csv":
        write_csv(table(result), path)
        return
    with atomic(path) as partial:
        result.to_netcdf(partial, engine="h5netcdf")


def load(path: FilePath) -> "xarray.Dataset":
    import xarray

    if not Path(path).is_file():
        raise ValueError(f"{path}: there is no such file")
    if _suffix(path) == ".csv":
        raise ValueError(f"{path}: a CSV is only a table. Read it with pandas, or save as .nc")
    try:
        result = xarray.load_dataset(path, engine="h5netcdf", decode_timedelta=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: it cannot be read as netCDF ({error})") from None
    if result.attrs.get("format_version", 0) > provenance.VERSION:
        raise ValueError(f"{path}: its format needs a newer coopsense")
    return result
