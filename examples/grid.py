"""Map when each cell of a grid last changed, on a local dask cluster.

    python examples/grid.py [NETCDF --variable surface_temperature]

The variable has a `time` dimension and two others. Without a file, the grid is simulated.
"""

import argparse
import sys
from pathlib import Path

import dask.array
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster

import fdpv_accessor  # noqa: F401  (registers .fdpv)


def simulate() -> xr.DataArray:
    """Forty years of monthly temperatures, with a warming that spreads from the centre."""
    time = xr.DataArray(xr.date_range("1985", periods=480, freq="MS"), dims="time")
    lat, lon = (xr.DataArray(np.arange(-n, n + 1.0), dims=d) for d, n in (("lat", 20), ("lon", 40)))
    onset = 1995 + np.hypot(lat, lon).chunk(lat=11)
    signal = 290 + 3 * np.cos(time.dt.month * np.pi / 6) + 1.0 * (time.dt.year >= onset)
    sst = signal + dask.array.random.default_rng(0).normal(0, 0.5, signal.shape)
    return sst.assign_coords(time=time, lat=lat, lon=lon).assign_attrs(units="K")


def read(path: Path, variable: str | None) -> xr.DataArray:
    dataset = xr.open_dataset(path, chunks={})
    grids = [name for name, v in dataset.items() if v.ndim == 3 and "time" in v.dims]
    if variable not in grids and (variable or len(grids) != 1):
        raise ValueError(f"choose --variable from those with time and two more dimensions: {grids}")
    return dataset[variable or grids[0]]


def year_of_last_change(values: xr.DataArray) -> xr.DataArray:
    values = values.chunk({dim: -1 if dim == "time" else "auto" for dim in values.dims})
    segments = values.fdpv.segment(dim="time", period="1 year")  # or the seasons count as noise
    is_change = (segments.segment > 0) & (segments.segment < segments.n_segments)
    return segments.start.dt.year.where(is_change).max("segment")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("netcdf", nargs="?", type=Path)
    parser.add_argument("--variable")
    parser.add_argument("--plot", type=Path, default=Path("grid.png"), help="where to save it")
    args = parser.parse_args()
    if args.netcdf is None:
        print("No file given: these data are simulated.")
        values = simulate()
    else:
        try:
            values = read(args.netcdf, args.variable)
        except (OSError, ValueError) as error:
            sys.exit(f"{args.netcdf}: {error}")

    with LocalCluster(n_workers=2, dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
        year = year_of_last_change(values).compute()
    print(f"{int(year.count())} of {year.size} cells changed.")
    year.rename("year of the last change").drop_attrs().plot(figsize=(9, 4))
    plt.savefig(args.plot, dpi=110, bbox_inches="tight")
    print(f"Saved the plot as {args.plot}")


if __name__ == "__main__":
    main()
