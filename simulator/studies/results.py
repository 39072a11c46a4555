"""What to do with a result: read figures off it, save it and open it again."""

from __future__ import annotations

import io
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.core.arrays import from_db, to_db
from simulator.core.files import FilePath, read_sealed, write_csv, write_sealed
from simulator.core.validation import Rate, checked, naming
from simulator.scenario.units import LEVELS
from simulator.studies import provenance

if TYPE_CHECKING:
    import xarray

SUFFIXES = (".nc", ".csv")
INNER_DIMENSIONS = ("primary", "level", "repeat", "drop", "user", "licensed_channel")
_SATURATED = 1e-4
_WIDEST_BLIND_STEP_DB = 2.0


def as_dataset(result: Any) -> xarray.Dataset:
    """A sweep, one of its variables, or the trace of a run or a scan."""
    import xarray

    result = getattr(result, "trace", result)
    if isinstance(result, xarray.DataArray):
        return result.to_dataset(name=result.name or "value")
    if not isinstance(result, xarray.Dataset):
        raise ValueError(f"result: must be the result of a sweep or a run, not {result!r:.60}")
    return result


def snr_for_pd(result: xarray.Dataset, pd: float = 0.9, of: str = "pd") -> xarray.DataArray:
    """The SNR in dB from which Pd stays at `pd` or more, for each combination of the other axes.

    It interpolates, so sweep in steps of 2 dB or less. Outside the swept SNRs it is NaN.

    Args:
        result: A sweep with a numeric `snr_db` axis. Of one with `received_dbm` or `transmit_dbm`
            instead, the answer is that power.
        pd: The detection probability to reach.
        of: The variable to read. "pd_high" and "pd_low" give the ends of the SNR's interval.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy"), snr_db=range(-20, -15))
        >>> round(snr_for_pd(result, 0.9).item())
        -18
    """
    import xarray

    wanted = checked("pd", pd, Rate)
    result = as_dataset(result)
    level = level_axis(result)
    if level not in result.dims or result[level].dtype.kind not in "if":
        raise ValueError("result: it needs a numeric snr_db axis, or one of powers in dBm")
    ordered = result[of].sortby(level)
    of_curve = partial(crossing, ordered[level].values, pd=wanted)
    return xarray.apply_ufunc(of_curve, ordered, input_core_dims=[[level]], vectorize=True).rename(
        f"needed_{level}"
    )


def level_axis(result: xarray.Dataset) -> str:
    """The axis on which the primary's strength varies: the SNR, or else a power in dBm."""
    return next((name for name in LEVELS if name in result.dims), "snr_db")


def crossing(snr_db: ArrayLike, curve: ArrayLike, pd: float) -> float:
    """The same for one curve, over rising SNRs."""
    from scipy.special import ndtri

    rates = np.asarray(curve)
    short = np.flatnonzero(~(rates >= pd))
    if not len(short) or short[-1] == len(rates) - 1:
        return np.nan
    pair = slice(short[-1], short[-1] + 2)
    ends_db = np.asarray(snr_db)[pair]
    if rates[pair][1] > 1 - _SATURATED and np.ptp(ends_db) > _WIDEST_BLIND_STEP_DB:
        between = "{:g} and {:g} dB".format(*ends_db)
        warnings.warn(f"Pd jumps to 1 between {between}: sweep finer there", stacklevel=2)
        return np.nan
    # The deflection is nearly linear in the SNR as a power ratio.
    deflections = ndtri(np.clip(rates[pair], min(_SATURATED, pd), max(1 - _SATURATED, pd)))
    return float(to_db(np.interp(ndtri(pd), deflections, from_db(ends_db))))


def confusion(result: xarray.Dataset) -> xarray.Dataset:
    """The confusion matrix's counts, and the usual measures of a classifier, at each point.

    They count the verdicts that are acted on, so an undecided trial counts as a busy verdict.

    Args:
        result: A sweep.

    Example:
        >>> import simulator as sim
        >>> result = sim.sweep(sim.Scenario(detector="energy", snr_db=0), trials=100)
        >>> confusion(result)["misses"].item()
        0
    """
    import xarray

    unit = "trials" if "busy_trials" in result else "frames"
    tp = result["detections"] + result.get("undecided_busy", 0)
    fp = result["false_alarms"] + result.get("undecided_idle", 0)
    fn = result[f"busy_{unit}"] - result["detections"]
    tn = result[f"idle_{unit}"] - result["false_alarms"]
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


def table(result: xarray.Dataset) -> Any:
    """A pandas table with a row for each point, without curves and other inner dimensions."""
    flat = result.drop_dims(INNER_DIMENSIONS, errors="ignore")
    if not flat.dims:
        return flat.expand_dims("point").to_dataframe()
    return flat.to_dataframe().reset_index()


def save(result: Any, path: FilePath) -> None:
    """Save a result: whole as netCDF, or its table as CSV.

    Args:
        result: A sweep, a leaderboard, one of their variables, or a run or a scan for its trace.
        path: A name that ends in .nc or .csv.
    """
    result = as_dataset(result)
    if _suffix(path) == ".csv":
        if "sample" in result.dims:
            raise ValueError(f"{path}: a table cannot hold samples, so save a data set as .nc")
        write_csv(table(result), path)
        return
    # In memory, because HDF5 crashes if the disk fills up while it writes.
    write_sealed(path, result.to_netcdf(engine="h5netcdf"))


def load(path: FilePath) -> xarray.Dataset:
    import xarray

    with naming(path):
        content = read_sealed(path)
        if Path(path).suffix.lower() == ".csv":
            raise ValueError("a CSV is only a table. Read it with pandas, or save as .nc")
        try:
            result = xarray.load_dataset(
                io.BytesIO(content), engine="h5netcdf", decode_timedelta=False
            )
        except Exception as error:  # a damaged file can raise nearly anything
            raise ValueError(f"it is damaged, or cannot be read as netCDF ({error})") from None
        if result.attrs.get("format_version", 0) > provenance.VERSION:
            raise ValueError("its format needs a newer coopsense")
    return result
