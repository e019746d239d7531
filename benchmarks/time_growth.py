"""How a transient model's cost grows with ten times the readings, the wells or the duration.

    python -m benchmarks.time_growth

The cost is that of building the map, one value and one gradient. Memory is NumPy's peak.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.theis import RADIUS, forward_map, graded_mesh
from dolfinx_besov.core.ranks import one_thread_per_rank

EQUATIONS = {
    "confined": {},
    "unconfined": {"kind": "unconfined", "base": -10},
}
DAY = 86_400.0


def cost(pde: dict, readings: int = 1, wells: int = 1, duration: int = 1) -> tuple[float, float]:
    """Seconds and bytes, for two wells that each pump for part of every day, read 5000 times."""
    random, days = np.random.default_rng(0), DAY * np.arange(duration)
    pumps = pd.DataFrame(random.uniform(-40, 40, (2 * wells, 2)), columns=["x", "y"])
    pumps = pumps.assign(rate=-0.005, hour=DAY * random.uniform(0, 0.5, len(pumps)))
    pumps = pumps.merge(pd.DataFrame({"day": days}), how="cross")
    pumps = pumps.assign(start=pumps.day + pumps.hour, stop=pumps.day + pumps.hour + DAY / 3)
    times = pd.DataFrame({"t": np.linspace(0, duration * DAY, 1000 * readings)})
    rows = pd.DataFrame({"x": np.linspace(-30, 30, 5), "y": 3.0}).merge(times, how="cross")
    mesh = graded_mesh(np.zeros((1, 2)), 3, 0.1, RADIUS)

    def work() -> None:
        forward, theta = forward_map(mesh, pde | {"wells": pumps}, rows)
        point = forward.linearize(theta)
        point.vjp(point.value[:, None])

    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    work()
    return time.process_time() - start, peak


def main() -> None:
    for name, pde in EQUATIONS.items():
        cost(pde)
        seconds, peak = cost(pde)
        print(f"{name}: {seconds:.2f} s and {peak / 1e6:.0f} MB")
        for what in "readings", "wells", "duration":
            more = cost(pde, **{what: 10})
            print(f"  10 × {what}: {more[0] / seconds:.1f} × time, {more[1] / peak:.1f} × memory")


if __name__ == "__main__":
    with one_thread_per_rank():
        main()
