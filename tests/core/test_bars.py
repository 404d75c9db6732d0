import subprocess
import sys


def test_a_bar_leaves_nothing_to_be_reported_as_leaked_after_a_quick_exit():
    program = "import os; from geoship.bars import Bar; list(Bar(range(3))); os._exit(0)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""
