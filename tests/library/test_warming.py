import subprocess
import sys

PROGRAM = """
import numpy as np
from benchmarks.graphs import power_law
from liverank import Ranker, compiled, warm_up

warm_up()
load = compiled._Cache.load_overload
compiled._Cache.load_overload = lambda cache, *more: print(cache) or load(cache, *more)
sources, targets = power_law(20_000, 200_000)
ranker = Ranker()
for batch in np.array_split(np.arange(len(sources)), 20):
    ranker.add_edges(sources[batch], targets[batch])
    ranker.remove_edges(sources[batch[:50]], targets[batch[:50]])
    ranker.personalized(ranker.top(300).nodes[:2])
    ranker.heavy_hitters(1e-3)
ranker.refine()
ranker.snapshot()
"""


def test_a_stream_needs_no_kernel_that_warming_up_left_out(pytestconfig):
    command = [sys.executable, "-c", PROGRAM]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True, timeout=600) == ""
