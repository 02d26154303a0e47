#!/usr/bin/env python3
"""Writes synthetic sessions of a motor on a test bench, whose winding temperature lags its current.

With no options, the output is data/winding: twelve sessions to train on, and three new ones.
"""

import argparse
import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

STEP_SECONDS = 5
ROWS = 720


def session(rng: random.Random, start: datetime) -> Iterator[str]:
    def between(low: float, high: float) -> float:
        return low + (high - low) * rng.random()

    def noise(deviation: float) -> float:
        return deviation * math.sqrt(12) * (rng.random() - 0.5)

    coolant = between(15, 45)
    winding = housing = coolant
    current = speed = wanted_current = wanted_speed = 0.0
    yield "time,current_a,speed_rpm,coolant_c,winding_c\n"
    for row in range(ROWS):
        time = start + timedelta(seconds=STEP_SECONDS * row)
        readings = f"{current + noise(0.1):.2f},{speed + noise(3):.0f},{coolant + noise(0.1):.1f}"
        yield f"{time},{readings},{winding + noise(0.1):.2f}\n"
        if rng.random() < 0.04:
            wanted_current, wanted_speed = max(0.0, between(-5, 30)), between(300, 3000)
        current += 0.5 * (wanted_current - current)
        speed += 0.3 * (wanted_speed - speed)
        coolant += noise(0.05)
        # Two heat stores, in watts and joules per kelvin. The winding settles in minutes, and the housing later.
        copper_loss = 0.5 * current**2 * (1 + 0.0039 * (winding - 20))
        to_housing = 12 * (winding - housing)
        winding += STEP_SECONDS * (copper_loss - to_housing) / 1200
        housing += STEP_SECONDS * (to_housing + 0.03 * speed - 9 * (housing - coolant)) / 7000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "data" / "winding")
    out = parser.parse_args().out
    rng = random.Random(0)
    for day in range(1, 16):
        file = out / ("train" if day <= 12 else "new") / f"session{day:02}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(session(rng, datetime(2024, 3, day, 9))))


if __name__ == "__main__":
    main()
