"""Loading maps beside GDAL's bare read, cropping a region's worth of buildings, and a terrain.

`python benchmarks/maps.py FILE AREA` also loads a map of your own, and plans in that area of it.
"""

import json
import sys
from functools import partial

import numpy as np
import osmium
import pyarrow as pa
import pyarrow.parquet
import pyogrio.raw
import rasterio
import shapely
from common import command, heading, in_new_process, row, scratch, timed

import twin

STEP_DEG = 4e-4
SUFFIXES = (".gpkg", ".fgb", ".shp", ".parquet", ".osm.pbf")


def town(path, side):
    """`side` × `side` houses, about 40 m apart, from 30° N 31° E."""
    lon, lat = np.indices((side, side)).reshape(2, -1) * STEP_DEG + [[31], [30]]
    bounds = {"xmin": lon, "ymin": lat, "xmax": lon + STEP_DEG / 2, "ymax": lat + STEP_DEG / 2}
    shapes, heights = shapely.box(*bounds.values()), 6.0 + np.arange(side**2) % 20
    if path.suffix == ".pbf":
        with osmium.SimpleWriter(path) as writer:
            for n, xy in enumerate(
                shapely.get_coordinates(shapes).reshape(-1, 5, 2)[:, :4].reshape(-1, 2)
            ):
                writer.add_node(osmium.osm.mutable.Node(id=n + 1, location=tuple(xy)))
            for n, height in enumerate(heights):
                nodes = [4 * n + k % 4 + 1 for k in range(5)]
                tags = {"building": "yes", "height": str(height)}
                writer.add_way(osmium.osm.mutable.Way(id=n + 1, nodes=nodes, tags=tags))
    elif path.suffix == ".parquet":
        bbox = pa.StructArray.from_arrays([*bounds.values()], [*bounds])
        about = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
        columns = {"geometry": shapely.to_wkb(shapes), "height": heights, "bbox": bbox}
        table = pa.table(columns, metadata={"geo": json.dumps(about)})
        pyarrow.parquet.write_table(table, path, row_group_size=20_000)
    else:
        options = {"geometry_type": "Polygon", "crs": "EPSG:4326"}
        pyogrio.raw.write(path, shapely.to_wkb(shapes), [heights], ["height"], **options)
    return path


def hills(path):
    """3 km of 2 m cells around the smallest town, with 20 m between hill and valley."""
    x, y = np.indices((1500, 1500)) * 2.0
    grid = rasterio.Affine(2e-5, 0, 30.99, 0, -2e-5, 30.02)
    with rasterio.open(path, "w", "GTiff", 1500, 1500, 1, "EPSG:4326", grid, "float32") as file:
        file.write((10 * np.sin(x / 130) * np.cos(y / 90)).astype("float32"), 1)
    return path


def main():
    with scratch() as folder:
        heading(
            "seconds",
            "10,000 buildings",
            "GDAL's read alone",
            "an area of 1,000,000",
            "its peak GB",
        )
        for suffix in SUFFIXES:
            small, large = town(folder / f"a{suffix}", 100), town(folder / f"b{suffix}", 1000)
            by_gdal = suffix in SUFFIXES[:3]
            peer = timed(partial(pyogrio.raw.read, small), 2) if by_gdal else ""
            crop = f"import twin; twin.load_scene({str(large)!r}, area='30.2,31.2,150')"
            row(
                suffix, timed(partial(twin.load_scene, small), 2), peer, *in_new_process("-c", crop)
            )

        heading("400 buildings, 100 sites × 400 points", "load, s", "triangles", "trace, s")
        path = town(folder / "c.gpkg", 20)
        for label, options in (("level", {}), ("hills", {"terrain": hills(folder / "dem.tif")})):
            found = twin.inspect(path, area=(-100, -100, 100, 100), **options)
            tx_m = found.candidates_m[:: len(found.candidates_m) // 100][:100]
            rx_m = found.scene.probe.above_ground(
                np.random.default_rng(0).uniform(-100, 100, (400, 2)), 1.5
            )
            channel = twin.make_channel("raytrace", found.scene)
            load_s = timed(partial(twin.load_scene, path, **options))
            row(label, load_s, len(found.scene.faces), timed(partial(channel.gain, tx_m, rx_m), 2))

        if len(sys.argv) == 3:
            path, area = sys.argv[1:]
            heading(path, "seconds", "peak GB")
            row("load", *in_new_process("-c", f"import twin; twin.load_scene({path!r})"))
            row("inspect", *command("inspect", path, "--area", area, "--out", folder / "inspect"))
            flags = "--channel", "raytrace", "--agent", "exhaustive", "--out", folder / "run"
            row("run", *command("run", "--scene", path, "--area", area, *flags))


if __name__ == "__main__":
    main()
