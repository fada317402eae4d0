import runpy

from tests.support import ROOT


def test_the_first_steps_of_the_stress_run():
    case = runpy.run_path(str(ROOT / "tools/stress.py"))["Case"]
    for step in range(25):
        case((0, 0, step)).run()
