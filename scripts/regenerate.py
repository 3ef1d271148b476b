"""Write the settings reference, the README's picture and the C-building's calibration."""

import shutil
import tempfile
from pathlib import Path

import twin
from twin.scenario.reference import settings_page

ROOT = Path(__file__).parents[1]

(ROOT / "docs" / "settings.md").write_text(settings_page())
twin.calibrate("guc").save(ROOT / "calibration" / "guc.json")
with tempfile.TemporaryDirectory() as folder:
    twin.run("guc-obstructed", channel="raytrace", out=folder)
    for name in ("coverage.png", "walls.png"):
        shutil.copy(Path(folder, name), ROOT / "docs" / "images")
