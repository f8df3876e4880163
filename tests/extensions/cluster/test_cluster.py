import importlib.util
import shutil
import subprocess
import sys

import pytest

from tests.support.command import environment
from tests.support.needs import ROOT, lacking

pytestmark = pytest.mark.slow


def test_a_cluster_gives_the_same_results_through_caps_a_resume_and_a_lost_node(tmp_path):
    if not importlib.util.find_spec("ray"):
        lacking("ray", "install the ray extra")
    # Ray asks the network for its own address, so it gets a namespace with nothing but loopback.
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        lacking("ray", "a loopback-only network namespace needs Linux, iproute2 and root")
    done = subprocess.run(
        [*isolated, sys.executable, "-m", "tests.extensions.cluster.cluster_scenario", tmp_path],
        cwd=ROOT,
        env=environment(RAY_USAGE_STATS_ENABLED="0"),
        capture_output=True,
        text=True,
    )
    assert "the scenario held" in done.stdout, done.stderr[-5000:]
