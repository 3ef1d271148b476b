"""Storeys, rooms, ceilings, IFC layers and floor plans."""

import ezdxf
import ifcopenshell.api
import numpy as np
import pytest
import trimesh
from shapes import QUICK, building, friis_db, gain_db, quad, tracer, write_obj
from trials import construction_error_db

import twin
from twin.reports.run_words import recommendation
from twin.scenes import geo
from twin.scenes.constructions import CONSTRUCTIONS

FAST = {"channel": "analytic", "fading": "none"}


@pytest.fixture(scope="module")
def office():
    return twin.load_scene("office")


def test_a_meshs_floors_give_storeys_and_rooms(office):
    assert office.interior.storeys == {"Storey 0": 0, "Storey 1": 3.4, "Storey 2": 6.8}
    areas_m2 = [room.outline.area for room in office.interior.chosen(["1"])]
    assert sorted(areas_m2)[1:] == pytest.approx([27] * 13 + [75.6], rel=0.05)


def test_stations_and_demand_are_in_the_open_on_every_storey():
    scenario = twin.Scenario.of(twin.configure("office", mount="ceiling,wall"))
    stations, users = scenario.candidates.stations, scenario.users
    over_floor_m, is_down = stations.positions_m[:, 2] % 3.4, stations.aim_deg[:, 1] == 90
    assert set(over_floor_m[is_down].round(3)) <= {2.6, 3.05}  # the stairwell has no tiles
    assert set(over_floor_m[~is_down].round(3)) == {2.2}
    assert set(users.positions_m[:, 2].round(3)) == {1.5, 4.9, 8.3}
    shares = np.bincount((users.positions_m[:, 2] // 3.4).astype(int), users.weights[0])
    assert shares == pytest.approx(np.array([453.6, 433.4, 433.4]) / 1320.4, abs=0.005)
    for points_m in (stations.positions_m, users.positions_m):
        assert not scenario.scene.probe.is_outdoor(points_m).any()


def test_chosen_storeys_and_rooms_and_a_users_file_with_storeys(tmp_path):
    chosen = {"storeys": "storey 2", "rooms": ["2.05"]}
    users_m = twin.make_problem("office", users=chosen, **FAST).users.positions_m
    assert np.ptp(users_m, axis=0) == pytest.approx([4.5, 6, 0], abs=0.3) and users_m[0, 2] == 8.3
    (path := tmp_path / "u.csv").write_text("x,y,Floor,height\n6,2,0,\n6,2,Storey 1,1\n6,2,2,")
    result = twin.run("office", users=path, **FAST, **QUICK)
    assert result.users.positions_m[:, 2] == pytest.approx([1.5, 4.4, 8.3])
    path.write_text("x,y,storey\n6,2,7")
    with pytest.raises(twin.InputError, match=r'line 2: there is no storey "7".*Storey 2'):
        twin.run("office", users=path, **FAST)


def test_a_stairwell_carries_signal_between_floors(office):
    channel = twin.make_channel("raytrace", office, max_depth=1)
    through_well, through_slab = (gain_db(channel, [x, 12, 1], [x, 12.1, 7])[0, 0] for x in (2, 20))
    assert through_well > friis_db(6) - 1 > through_slab + 100


def test_a_floor_leaves_the_links_above_it_as_they_are(office):
    rng, antenna = np.random.default_rng(0), {"pattern": "tr38901", "rows": 4, "columns": 8}
    ends_m = [[15, 7.2, 2.6], [7, 3, 6]], rng.uniform([0.5, 0.5, 0], [31, 14, 1], (150, 3))
    ends_m[1][:, 2] = 1.5 + 3.4 * (ends_m[1][:, 2] > 0.5)
    whole_db, cut_db = (
        gain_db(
            twin.make_channel("raytrace", office, antenna=antenna, floor_db=db),
            *ends_m,
            aim_deg=[[0, 90]] * 2,
        )
        for db in (None, -101)
    )
    error_db = np.abs(whole_db[whole_db > -101] - cut_db[whole_db > -101])
    assert len(error_db) > 40 and np.percentile(error_db, 95) < 0.5


def test_a_plan_names_storeys_and_rooms_and_is_drawn_by_storey(tmp_path, opengl):
    from twin.study.maps import Mapper
    from twin.viz.viewer import Viewer

    options = {"users": {"storeys": [1, 2], "points": 200}, "ceilings": {"spacing_m": 8}}
    twin.run("office", sites=2, out=tmp_path, map_cell_m=1, **options)
    result, page = twin.Result.load(tmp_path), (tmp_path / "report.html").read_text()
    for site in result.best.sites:
        assert (
            site.room.startswith(f"Room {site.storey}.")
            and site.position_m[2] // 3.4 == site.storey
        )
    assert f"in {result.best.sites[0].room} on storey" in recommendation(result)[0]
    served = [room for room in result.summary.rooms if room.coverage is not None]
    mean = np.average([room.coverage for room in served], weights=[room.area_m2 for room in served])
    assert mean == pytest.approx(result.best.metrics.checked_coverage, abs=0.02)
    assert all(text in page for text in ("Storey 1, from above", "Storey 2, cut away", "Room 2.05"))
    viewer = Viewer([Mapper(result)], off_screen=True)
    viewer.next_layer()
    assert viewer.panes[0].stage.scene.bounds_m[:, 2] == pytest.approx([6.85, 8.1])


def test_learners_and_outdoor_stations_serve_rooms_too():
    options = {"users": {"storeys": 0, "points": 100}, "objective": "sum-rate", **FAST}
    result = twin.run("office", agents="exhaustive,dqn,ddpg", ceilings={"spacing_m": 5}, **options)
    assert all(placement.attained > 0.9 for placement in result.placements)
    both = twin.Scenario.of(twin.configure("office", walls={"side": "both"}, **options))
    assert 0.1 < both.scene.probe.is_outdoor(both.candidates.stations.positions_m).mean() < 0.9
    site = twin.run("office", walls={"side": "outdoor"}, **options).best.sites[0]
    assert (site.mount, site.room) == ("wall", None)


def test_the_flag_is_refused_or_suggested(tmp_path, office):
    with pytest.raises(twin.InputError, match="has no interior"):
        twin.run(scene=write_obj(tmp_path / "a.obj", building()), indoor=True)
    assert "pass --indoor" in twin.run(scene=office.source, **FAST).summary.notes[-1]
    assert twin.configure(scene="a.obj", walls={"side": "indoor"}).indoor


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("frequency_hz", [28e9, 60e9])
def test_each_construction_loses_what_its_layers_do(tmp_path, name, frequency_hz):
    assert construction_error_db(tmp_path, name, frequency_hz)[1] < 0.1


def test_a_material_outside_its_band_gets_values_that_reach_layers(tmp_path):
    path = write_obj(tmp_path / "a.obj", {"wall": building()})
    wall = {"layers": [{"itu": "brick", "thickness_m": 0.1}, {"itu": "wood", "thickness_m": 0.02}]}
    with pytest.raises(twin.InputError, match=r"permittivity = 3.91, conductivity_s_m = 0.0458"):
        twin.make_channel("raytrace", twin.load_scene(path, materials={"wall": wall}), 60e9)
    mended = {"wall": wall, "brick": {"permittivity": 3.91, "conductivity_s_m": 0.0458}}
    material = twin.make_channel(
        "raytrace", twin.load_scene(path, materials=mended), 60e9
    ).materials[0]
    assert [(x.itu, x.thickness_m) for x in material.layers] == [(None, 0.1), ("wood", 0.02)]


class Model:
    """An IFC file of boxes."""

    def __init__(self, version="IFC4"):
        self.file = ifcopenshell.api.run("project.create_file", version=version)
        if version == "IFC2X3":
            who = {
                "person": self("owner.add_person"),
                "organisation": self("owner.add_organisation"),
            }
            self("owner.add_person_and_organisation", **who)
            self("owner.add_application")
        self.project = self("root.create_entity", ifc_class="IfcProject")
        self("unit.assign_unit")
        self.context = self("context.add_context", context_type="Model")

    def __call__(self, action, **arguments):
        return ifcopenshell.api.run(action, self.file, **arguments)

    def add(self, kind, low, high, layers=None, **more):
        one, mesh = (
            self("root.create_entity", ifc_class=kind, **more),
            trimesh.creation.box(bounds=[low, high]),
        )
        shape = {"vertices": [mesh.vertices.tolist()], "faces": [mesh.faces.tolist()]}
        shape = self("geometry.add_mesh_representation", context=self.context, **shape)
        shape.RepresentationIdentifier = "Body"
        self("geometry.assign_representation", product=one, representation=shape)
        if layers:
            stack = self("material.add_material_set", name="a", set_type="IfcMaterialLayerSet")
            for name, mm in layers.items():
                material = self("material.add_material", name=name)
                self("material.add_layer", layer_set=stack, material=material).LayerThickness = mm
            self("material.assign_material", products=[one], type=stack.is_a(), material=stack)
        return one

    def load(self, path, **options):
        self.file.write(str(path))
        return twin.load_scene(path, **options)


def stack_of(material):
    return [(one.itu, round(1e3 * one.thickness_m)) for one in material.layers or [material]]


def test_ifc_elements_keep_their_layers_and_clutter_is_left_out(tmp_path):
    model = Model()
    cavity = {"Brick": 100, "Glass wool": 50, "Concrete block": 100, "Plasterboard": 12}
    model.add("IfcWall", [0, 0, 0], [6, 0.262, 3], cavity)
    model.add("IfcWall", [0, 4, 0], [6, 4.1, 3], {"Gypsum": 12, "Metal stud": 76, "Gips": 12})
    model.add("IfcCovering", [0, 0, 2.6], [6, 4, 2.615], predefined_type="CEILING")
    window = model.add("IfcWindow", [0, 1, 1], [0.08, 3, 2])
    glazing = model("pset.add_pset", product=window, name="Pset_DoorWindowGlazingType")
    model(
        "pset.edit_pset",
        pset=glazing,
        properties={"GlassLayers": 2, "GlassThickness1": 6.0, "IsCoated": True},
    )
    model.add("IfcDoor", [6, 1, 0], [6.045, 2, 2])
    model.add("IfcFurniture", [2, 2, 0], [3, 3, 0.7])
    model.add("IfcSpatialZone", [1, 1, 0], [5, 3, 2])
    storey = model("root.create_entity", ifc_class="IfcBuildingStorey", name="Ground")
    space = model.add("IfcSpace", [0.1, 0.3, 0], [6, 4, 2.6], name="Studio")
    model("aggregate.assign_object", products=[space], relating_object=storey)

    scene = model.load(tmp_path / "a.ifc")
    assert [*map(stack_of, scene.materials[:-1])] == [
        [("brick", 100), ("vacuum", 50), ("concrete", 100), ("plasterboard", 12)],
        [("plasterboard", 12), ("vacuum", 76), ("plasterboard", 12)],
        [("ceiling_board", 100)],  # it is traced as thick as it is drawn
        [("glass", 6), (None, 0), ("vacuum", 16), ("glass", 4)],
        [("wood", 45)],
    ]
    assert "1 IfcFurniture" in scene.notes[-1] and scene.interior.storeys == {"Ground": 0}
    assert [room.name for room in scene.interior.rooms] == ["Studio"]
    assert model.load(tmp_path / "a.ifc", clutter=True).materials[-2].itu == "wood"
    traced = twin.make_channel("raytrace", scene, max_depth=0, absorption=False)
    stud = {
        "layers": [{"itu": i, "thickness_m": mm / 1e3} for i, mm in stack_of(scene.materials[1])]
    }
    sheet = {"wall": quad([0, 4, 0], [6, 4, 0], [6, 4, 3], [0, 4, 3])}
    alone = tracer(tmp_path, sheet, {"materials": {"wall": stud}}, max_depth=0)
    ends_m = [3, 3, 1], [3, 6, 1]
    assert gain_db(traced, *ends_m) == pytest.approx(gain_db(alone, *ends_m), abs=0.05)


@pytest.mark.parametrize("version", ["IFC4", "IFC2X3"])
def test_ifc_on_a_map_in_survey_feet(tmp_path, version):
    model, place = Model(version), {"Eastings": 988_000.0, "Northings": 211_000.0}
    model.add("IfcWall", [0, 0, 0], [6, 0.2, 3])
    if version == "IFC4":
        foot = model("unit.add_conversion_based_unit", name="foot")
        foot.Name, foot.ConversionFactor.ValueComponent.wrappedValue = "US survey foot", 1200 / 3937
        system = model.file.createIfcProjectedCRS("EPSG:2263", MapUnit=foot)
        model.file.createIfcMapConversion(model.context, system, OrthogonalHeight=0.0, **place)
    else:
        for name, values in (
            ("ePSet_MapConversion", place),
            ("ePSet_ProjectedCRS", {"Name": "EPSG:2263"}),
        ):
            model(
                "pset.edit_pset",
                pset=model("pset.add_pset", product=model.project, name=name),
                properties=values,
            )
    scene = model.load(tmp_path / "a.ifc")
    assert scene.bounds_m[0, :2] == pytest.approx(
        np.array([*place.values()]) * 1200 / 3937, abs=1e-3
    )
    assert geo.to_lon_lat(scene.bounds_m, scene.crs)[0] == pytest.approx([-73.99, 40.75], abs=0.01)


def floor_plan(path, units=4):
    """Two rooms in millimetres: walls in double lines, a door's gap, and a window in a block."""
    document = ezdxf.new(units=units)
    plan = document.modelspace()
    for corners in (
        [(1000, 0), (0, 0), (0, 5000), (10_000, 5000), (10_000, 0), (3000, 0), (3000, -200),
         (10_200, -200), (10_200, 5200), (-200, 5200), (-200, -200), (1000, -200)],
        [(4000, 1000), (4120, 1000), (4120, 5000), (4000, 5000)],
    ):  # fmt: skip
        plan.add_lwpolyline(corners, close=True, dxfattribs={"layer": "A-WALL Brick"})
    window = document.blocks.new("window")
    for y in (0, -80, -120, -200):
        window.add_line((0, y), (1000, y))
    plan.add_blockref("window", (1000, 0), dxfattribs={"layer": "A-GLAZ", "xscale": 2})
    plan.add_circle((7000, 2500), 600, dxfattribs={"layer": "Furniture"})
    plan.add_text("Kitchen", dxfattribs={"insert": (1500, 2500), "layer": "Names"})
    document.saveas(path)
    return path


def test_a_dxf_plan_is_raised_to_storeys(tmp_path):
    scene = twin.load_scene(floor_plan(tmp_path / "a.dxf"), storeys=2)
    rooms = [(room.name, room.floor_z_m, round(room.outline.area)) for room in scene.interior.rooms]
    assert rooms == [("Kitchen", 0, 20), ("Room 2", 0, 29), ("Kitchen", 3, 20), ("Room 2", 3, 29)]
    assert "Furniture" in scene.notes[-1]
    channel = twin.make_channel("raytrace", scene, max_depth=0, absorption=False)
    found_db = [gain_db(channel, [2, 3, 4], end_m)[0, 0] for end_m in ([6, 3, 4], [2, -1, 4])]
    wall = {"wall": quad([2, -9, -9], [2, 9, -9], [2, 9, 9], [2, -9, 9])}
    for level_db, material in zip(
        found_db, ({"itu": "brick", "thickness_m": 0.12}, "double glazing"), strict=True
    ):
        alone = tracer(tmp_path, wall, {"materials": {"wall": material}}, max_depth=0)
        assert level_db == pytest.approx(gain_db(alone, [0, 0, 0], [4, 0, 0])[0, 0], abs=0.05)
    result = twin.run(scene=scene, indoor=True, target_percent=95, users={"points": 100})
    assert {site.storey for site in result.best.sites} == {0, 1}


@pytest.mark.parametrize("units", [0, 6])
def test_a_plan_in_doubtful_units_is_refused(tmp_path, units):
    with pytest.raises(twin.InputError, match=r"10,400 × 5,400.*--units"):
        twin.load_scene(floor_plan(tmp_path / "a.dxf", units))
    assert twin.load_scene(tmp_path / "a.dxf", units="mm").bounds_m[1] == pytest.approx(
        [10.2, 5.2, 3]
    )


@pytest.mark.parametrize("name", ["duplex.ifc", "fzk_haus.ifc", "two_rooms.zip"])
def test_other_peoples_interiors_are_planned_in_the_open(inputs, name):
    scenario = twin.Scenario.of(twin.configure(scene=inputs / name, indoor=True))
    points_m = np.vstack([scenario.candidates.stations.positions_m, scenario.users.positions_m])
    assert not scenario.scene.probe.is_outdoor(points_m).any()
    assert (scenario.scene.interior.room_at(points_m) >= 0).all()


def test_a_station_high_in_a_stairwell_is_drawn_on_the_storey_that_it_names(inputs):
    from twin.viz.stage import Stage

    scene = twin.load_scene(inputs / "duplex.ifc")
    stage = Stage.cut_away(scene, (0, -18, 9, 0), "Level 1")
    assert stage.shows(np.array([[7.9, -10.9, 5.6], [1.3, -12.2, 5.6]])).tolist() == [True, False]


def test_a_validations_map_is_from_a_station_that_faces_down():
    from twin.study.validate import compare, pair_of_requests, pair_of_studies

    options = {"users": {"storeys": 1, "count": 5}, "ceilings": {"spacing_m": 10}, "map_cell_m": 4}
    requests = pair_of_requests("office", options, "analytic", "analytic")
    station = compare(*pair_of_studies(*requests, False, None)).error_map()[0]
    assert station.aim_deg[0, 1] == 90
