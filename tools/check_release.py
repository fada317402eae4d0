#!/usr/bin/env python3
"""Run the last release's manual against this checkout, and open the stored pickles.

    tools/check_release.py              # any argument goes to pytest, which runs the pages
    tools/check_release.py --no-models  # without the examples that download weights

The README, the docs and the examples come from git's history. Where CHANGELOG.md lists a break that
one of them meets, UPGRADES applies the changelog's step to the old text first.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "8c77c1e"


@dataclass(frozen=True)
class Upgrade:
    """`entry` quotes the changelog. In the release's `file`, the text `old` becomes `new`."""

    entry: str
    file: str
    old: str
    new: str


UPGRADES = (
    Upgrade("Profiles show `fused.cs`", "docs/performance.md", "('softmax.cs',", "('fused.cs',"),
    Upgrade(
        "`device.limits` has the new field `buffers_and_images`",
        "docs/promises.md",
        "image_layers 256\n",
        "image_layers 256\nbuffers_and_images 4\n",
    ),
    Upgrade("`gles_chip` also runs on", "docs/testing.md", "7 passed", "9 passed"),
    Upgrade(
        "also prints the dispatch",
        "docs/playground.md",
        "zeros, shaped like src\n\ndst: (3, 300",
        "zeros, shaped like src\ndispatch: ...\n\ndst: (3, 300",
    ),
    Upgrade(
        "a `hint:` line",
        "docs/getting-started.md",
        "(src[i + 1] - src[i]);\n```",
        "(src[i + 1] - src[i]);\nhint: ...\n```",
    ),
    Upgrade(
        "has all the channels of its format",
        "docs/playground.md",
        "swirl.cs src=arange:128x128 ",
        "swirl.cs src=arange:128x128 dst=zeros:128x128 ",
    ),
)


def unpack_manual(folder: Path) -> None:
    paths = "README.md", "docs", "examples"
    archive = subprocess.check_output(["git", "archive", RELEASE, *paths], cwd=ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text("utf-8").split())
    for upgrade in UPGRADES:
        text = (path := folder / upgrade.file).read_text("utf-8")
        if upgrade.entry not in changelog:
            sys.exit(f"CHANGELOG.md does not say {upgrade.entry!r}")
        if upgrade.old not in text:
            sys.exit(f"the release's {upgrade.file} does not have {upgrade.old!r}")
        path.write_text(text.replace(upgrade.old, upgrade.new), "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--no-models", action="store_true")
    options, for_pytest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        unpack_manual(Path(folder))
        environment = os.environ | {"PYTHONPATH": str(ROOT), "MANUAL_FOLDER": folder}
        tests = "tests/test_examples.py::test_page", "tests/test_pickling.py"
        # An empty -m also selects the slow pages.
        pytest = [sys.executable, "-m", "pytest", "--quiet", "-m", "", *tests, *for_pytest]
        failed = ["pages or pickles"] * bool(subprocess.call(pytest, cwd=ROOT, env=environment))
        for script in sorted(Path(folder).glob("examples/*.py")):
            if options.no_models and "huggingface_hub" in script.read_text("utf-8"):
                continue
            print(f"-- examples/{script.name}", flush=True)
            if subprocess.call([sys.executable, script], cwd=folder, env=environment):
                failed.append(script.name)
    print(f"failed: {', '.join(failed)}" if failed else f"the manual of {RELEASE} still runs")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
