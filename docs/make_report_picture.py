"""Run the README's matrix, and save a part of its report as report.png. `make picture` runs it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("report.png")
VERSIONS = ["2.12.3", "3.4.3"]
LESSONS = "tracking or waves"
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
WIDTH, MARGIN = 960, 16


def write_report(report: Path) -> None:
    matrix = ["matrix", *VERSIONS, "--built-in", f"--lab-report={report}", "--", "-m", LESSONS]
    if subprocess.run([sys.executable, "-m", "pytest_argocd_lab", *matrix]).returncode:
        sys.exit(f"The lessons did not pass, so {PICTURE.name} was not changed.")


def take_picture(report: Path, program: str) -> None:
    """Save the grid and the differences. The header is left out, as it names your checkout."""
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, color_scheme="light")
        page.goto(report.as_uri())
        first, last = (page.locator(name).bounding_box() for name in ("#lessons", "#differences"))
        top, bottom = first["y"] - MARGIN, last["y"] + last["height"] + MARGIN
        clip = {"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
        page.screenshot(path=PICTURE, clip=clip, full_page=True)
        browser.close()


def main() -> None:
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        sys.exit(f"The picture needs one of these on PATH: {', '.join(BROWSERS)}.")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        write_report(report)
        take_picture(report, program)


if __name__ == "__main__":
    main()
