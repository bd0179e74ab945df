"""Write the meta file that CandyJar needs before it will open a pointing."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from candsift.atomic import replace_atomically
from candsift.readers.sky import format_sexagesimal, parse_position, to_angles, to_unit_vectors
from candsift.tables.values import get_numbers

_OURS = "candsift"
# For drawing a beam that has no neighbour to give it a size.
_LONE_BEAM_DEG = 0.1


def write_meta_files(rows: pl.DataFrame, ranked: pl.DataFrame, table: Path) -> pl.DataFrame:
    """Write a meta file for each pointing, and return the rows with their `metafile_path`.

    Beams that an earlier run wrote stay in the file.
    """
    paths = {}
    band = {
        name: np.nan_to_num(get_numbers(ranked, name))
        for name in ("centre_freq_mhz", "bandwidth_mhz")
    }
    for (utc,), pointing in rows.with_columns(**band).group_by("utc_start"):
        name = "".join(filter(str.isalnum, utc))
        paths[utc] = f"metafiles/{name}.{_OURS}.meta"
        path = table.parent / paths[utc]
        beams = {
            beam: f"{source}, radec, {ra}, {dec}"
            for beam, source, ra, dec in pointing.select(
                "beam_name", "source_name", "ra", "dec"
            ).rows()
        }
        with suppress(OSError, ValueError, KeyError, TypeError):
            beams = json.loads(path.read_text(encoding="utf-8"))["beams"] | beams
        centre, radius_deg = _measure_tiling(beams)
        meta = {
            "bandwidth": 1e6 * pointing["bandwidth_mhz"].to_numpy().max(),
            "centre_frequency": 1e6 * pointing["centre_freq_mhz"].to_numpy().max(),
            "coherent_tsamp": 0.0,
            "incoherent_tsamp": 0.0,
            "utc_start": utc[:19].replace("-", "/").replace("T", " "),
            "project_name": _OURS,
            "sb_id": name,
            "output_dir": ".",
            "boresight": f"boresight, radec, {centre}",
            "beams": dict(sorted(beams.items())),
            "beamshape": json.dumps({"x": radius_deg, "y": radius_deg, "angle": 0.0}),
        }
        with replace_atomically(path) as scratch:
            scratch.write_text(json.dumps(meta, indent=1), encoding="utf-8")
    return rows.with_columns(metafile_path=pl.col("utc_start").replace(paths))


def _measure_tiling(beams: dict[str, str]) -> tuple[str, float]:
    """Return the beams' mean position as text, and half the median spacing in degrees."""
    positions = np.nan_to_num([parse_position(*text.split(",")[-2:]) for text in beams.values()])
    points = to_unit_vectors(*np.unique(positions, axis=0).T)
    ra, dec = map(float, to_angles(points.mean(axis=0)))
    # A beam's nearest point is itself, so its neighbour is the second.
    distances, _ = KDTree(points).query(points, k=[2])
    spacing = np.median(distances)
    radius_deg = float(np.degrees(spacing) / 2) if len(points) > 1 else _LONE_BEAM_DEG
    return f"{format_sexagesimal(ra / 15, 2)}, {format_sexagesimal(dec, 2)}", radius_deg
