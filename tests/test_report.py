"""The report in a browser: its controls, on paper, on a phone, and without scripts."""

import html
import io
import re
from contextlib import contextmanager
from itertools import combinations, pairwise

import numpy as np
import paper
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright
from shapes import QUICK
from sights import HOSTILE, shares

import twin
from twin.phrases import rate
from twin.reports.run_words import recommendation
from twin.results.quantities import measure

FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
FLAGS += ["--disable-background-networking", "--no-proxy-server"]
NO_WEBGL = """const usual = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind.includes("webgl") ? null : usual.call(this, kind, ...rest); };"""
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1)
  .map((box) => box.innerText.slice(0, 40))"""


@pytest.fixture(scope="module")
def opened(chromium):
    """Opens a folder's report offline, and fails on any error or request."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)

        @contextmanager
        def open_(folder, script="", **options):
            with browser.new_context(offline=True, **options) as context:
                page, problems = context.new_page(), []
                page.on("console", lambda said: said.type == "error" and problems.append(said.text))
                page.on("pageerror", lambda error: problems.append(error))
                page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))
                page.add_init_script(script)
                page.goto((folder / "report.html").as_uri())
                yield page
            assert not problems

        yield open_


@pytest.fixture(scope="module")
def floors(tmp_path_factory):
    """Two storeys, under a name that cannot wrap."""
    folder = tmp_path_factory.mktemp("floors")
    options = {"channel": "analytic", "users": {"storeys": [0, 1], "count": 30}, "sites": 2}
    twin.run("office", **options, agents="exhaustive", scene={"title": "W" * 90}, out=folder)
    return folder


def point_at(page, x_m, y_m):
    """What the plan says of a place."""
    canvas = page.locator("#plan .canvas")
    canvas.locator(".nsewdrag").wait_for()
    canvas.scroll_into_view_if_needed()
    x, y = canvas.evaluate(
        "({ _fullLayout: f }, m) => [f.xaxis, f.yaxis].map((a, n) => a._offset + a.l2p(m[n]))",
        [float(x_m), float(y_m)],
    )
    page.locator("output").evaluate("(output) => output.textContent = ''")
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + x + 1, box["y"] + y + 1)
    expect(page.locator("output")).not_to_be_empty()
    return page.inner_text("output")


def picture(locator):
    return imread(io.BytesIO(locator.screenshot()))


def test_pointing_gives_the_figures_of_a_spot_a_user_and_a_candidate(opened, saved):
    result = twin.Result.load(saved)
    cells, gain = result.maps.cells, result.maps.gains[result.index()]
    cell = np.linalg.norm(cells.points_m - [22, -44, 1.5], axis=1).argmin()
    rates, candidate = result.user_rates_mbps(), 20
    problem = twin.make_problem("guc-obstructed")
    mean_mbps = problem.single_scores[candidate] / 60
    with opened(saved) as page:
        said = point_at(page, *cells.points_m[cell, :2])
        shown = float(re.search(r"([\d.]+) Mbit/s from station 1", said)[1])
        assert shown == pytest.approx(measure(result, gain, "rate")[cell], rel=0.03)
        said = point_at(page, *problem.positions_m[candidate, :2])
        assert f"{rate(mean_mbps)} Mbit/s on average ({rate(rates.mean())})" in said
        page.get_by_label("Candidates").uncheck()
        said = point_at(page, *result.users.positions_m[rates.argmin(), :2])
        assert f"User {rates.argmin() + 1}," in said and f"{rate(rates.min())} Mbit/s" in said
        assert page.locator("td").first.inner_text() == str(rates.argmin() + 1)
        expect(page.locator("#plan .canvas")).to_contain_text(f"wall {result.best.sites[0].wall}")
        assert page.locator(".lead p").first.inner_text().startswith("Mount ")
    assert (saved / "report.html").stat().st_size < 5e6


def test_each_switch_and_each_storey_shows_another_map(opened, floors):
    with opened(floors) as page:
        canvas, seen = page.locator("#plan .canvas"), []
        for label, bar in [
            ("Link rate",) * 2,
            ("SINR",) * 2,
            ("Server", "server"),
            ("Margin",) * 2,
        ]:
            page.get_by_label(label, exact=True).check()
            expect(canvas.locator(".cbtitle")).to_contain_text(bar)
            seen.append(picture(canvas))
        page.get_by_label("Storey").select_option("1")
        seen.append(picture(canvas))
        page.get_by_label("Uncovered area").check()
        expect(canvas.locator(".cbtitle")).to_have_count(0)
        seen.append(picture(canvas))
    assert min(np.abs(a - b).mean() for a, b in pairwise(seen)) > 0.003
    covered = np.abs(seen[-1][..., :3] * 255 - [0xD9, 0xEF, 0xE7]).max(axis=-1) < 2
    assert covered.mean() > 0.2


def test_labels_keep_apart_and_patches_are_lettered(opened, tmp_path):
    (users := tmp_path / "close.csv").write_text("x,y\n0,-30\n0.8,-30\n0,-30.8\n0.8,-30.8")
    asked = {"channel": "analytic", "map_cell_m": 2, **QUICK}
    paper.run(users=users, out=tmp_path / "users", **asked)
    with opened(tmp_path / "users") as page:
        labels = page.locator("#plan .textpoint").filter(has_text="user")
        expect(labels).to_have_count(4)
        boxes = [label.bounding_box() for label in labels.all()]
    for a, b in combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) > a["width"] or abs(a["y"] - b["y"]) > 0.8 * a["height"]

    paper.run(users={"distribution": "area"}, threshold_mbps=60, out=tmp_path / "area", **asked)
    with opened(tmp_path / "area") as page:
        letter, m2, around = page.locator("tbody tr").first.locator("td").all_inner_texts()
        page.get_by_label("Candidates").uncheck()
        assert point_at(page, *around.split(",")) == f"Patch A: {m2} m² are not covered."
        assert letter == "A"


def test_a_map_hides_no_spot_that_meets_a_low_threshold():
    result = paper.run(threshold_mbps=0.5, fading="none", **QUICK)
    gain = np.array([[0.03, 0.001]]) / result.link_budget.snr_per_gain  # 0.85 and 0.03 Mbit/s
    assert (measure(result, gain, "margin") >= 0).tolist() == [True, False]


def test_the_3d_view_stays_upright_and_above_ground_and_lets_the_page_scroll(opened, mapped):
    with opened(mapped) as page:
        assert page.title() == "Where to mount" and HOSTILE in page.inner_text("body")
        page.get_by_role("button", name="Rotate in 3D").click()
        view, canvas = page.locator("#view"), page.locator("#view .canvas")
        view.get_by_role("button", name="Reset").wait_for()

        def camera():
            return canvas.evaluate("(canvas) => canvas.layout.scene.camera")

        home, box = camera()["eye"], (canvas.scroll_into_view_if_needed(), canvas.bounding_box())[1]
        assert shares(picture(canvas)[:-80])[0] > 0.02
        page.mouse.move(box["x"] + 500, box["y"] + 450)
        page.mouse.down()
        page.mouse.move(box["x"] + 650, box["y"] + 20, steps=4)
        page.mouse.up()
        page.wait_for_timeout(300)
        assert camera()["eye"] != home and camera()["eye"]["z"] > 0
        assert camera()["up"] == pytest.approx({"x": 0, "y": 0, "z": 1}, abs=1e-6)
        top = page.evaluate("scrollY")
        page.mouse.wheel(0, -200)
        page.wait_for_function(f"scrollY < {top}")
        view.get_by_role("button", name="Reset").click()
        assert camera()["eye"] == pytest.approx(home)


@pytest.mark.parametrize("lacks", ["scripts", "WebGL", "a screen"])
def test_the_still_pictures_stand_in(opengl, opened, saved, lacks):
    a4 = {"width": 680, "height": 1000}  # 180 mm
    script = NO_WEBGL * (lacks == "WebGL")
    with opened(saved, script, java_script_enabled=lacks != "scripts", viewport=a4) as page:
        if lacks == "a screen":
            page.get_by_role("button", name="Rotate in 3D").click()
            page.emulate_media(media="print")
            assert not page.evaluate(TOO_WIDE)
            expect(page.locator("table.most th").last).to_be_visible()
        assert shares(picture(page.locator("#view img")))[0] > 0.03
        live, still = page.locator("#plan .explorer"), page.get_by_alt_text("Link rate from above")
        expect(live if lacks == "WebGL" else still).to_be_visible()
        expect(still if lacks == "WebGL" else live).to_be_hidden()
        expect(page.get_by_role("button", name="Rotate in 3D")).to_be_hidden()


def test_nothing_is_off_a_phones_screen(opened, saved, floors, tmp_path):
    twin.validate(out=tmp_path, users={"count": 10}, walls={"spacing_m": 10}, map_cell_m=4)
    for folder in (saved, floors, tmp_path):
        with opened(folder, viewport={"width": 390, "height": 800}) as page:
            page.get_by_role("button", name="Rotate in 3D").wait_for()
            assert not page.evaluate(TOO_WIDE)
            for cell in page.locator("td[data-label='position (m)']").all()[:1]:
                assert cell.evaluate("(cell) => getComputedStyle(cell).whiteSpace") == "pre"


def test_the_report_names_files_without_their_folders(tmp_path):
    (users := tmp_path / "private" / "people.csv").parent.mkdir()
    users.write_text("x,y\n0,-10\n5,-20\n")
    paper.run(users=users, out=tmp_path / "out", map_cell_m=4, **QUICK)
    text = html.unescape((tmp_path / "out" / "report.html").read_text())
    assert 'file = "people.csv"' in text and str(tmp_path) not in text


def test_a_swap_is_scored_as_that_plan_is():
    asked = {"sites": 3, "objective": "coverage", "threshold_mbps": 60, "channel": "raytrace"}
    result = paper.run("guc-obstructed", **asked, plan={"time_limit_s": 0.3}, agents="grid")
    problem, swaps = paper.make_problem("guc-obstructed", **asked), result.candidates.swaps
    plan = [
        int((problem.positions_m == site.position_m).all(axis=1).argmax())
        for site in result.best.sites
    ]
    for candidate in (3, 100, 250, plan[1]):
        trials = [[*plan[:n], candidate, *plan[n + 1 :]] for n in range(3)]
        moved, score, mean_mbps, least_mbps, coverage = swaps[candidate]
        best = max(problem.score(trial) for trial in trials if len(set(trial)) == 3)
        rates = result.service(problem.table.rows(np.array(trials[int(moved)]))).link_rate_mbps
        expected = best, best, rates.mean(), rates.min()
        assert (score, coverage, mean_mbps, least_mbps) == pytest.approx(expected, rel=1e-4)


def test_the_shared_throughput_follows_from_the_printed_cap():
    words = " ".join(recommendation(paper.run(channel="raytrace", **QUICK)))
    cap, each = map(
        float, re.search(r"no link over (\d+) .* get ([\d.]+) Mbit/s each", words).groups()
    )
    assert each == pytest.approx(cap / 60, rel=0.01)


def test_a_more_robust_alternative_is_named():
    from twin.reports.run_facts import facts
    from twin.results.records import Trial

    result = paper.run(robustness=True, **QUICK)
    for scores, named in (([5, 4, 3, 2], None), ([2, 4, 6, 3], "alternative 2")):
        trials = [Trial(change="a", scores=[9, 8, 7, 6]), Trial(change="b", scores=scores)]
        robustness = result.summary.robustness.model_copy(update={"trials": trials})
        summary = result.summary.model_copy(update={"robustness": robustness})
        changed = twin.Result._of(result, summary=summary)
        assert facts(changed).get("More robust", [None])[0] == named
        assert ("Alternative 2, with" in " ".join(recommendation(changed))) == bool(named)
