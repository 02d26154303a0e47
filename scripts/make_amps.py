#!/usr/bin/env python3
"""Writes a synthetic motor-sensor table: 30 readings and the current drawn, `amps`.

Each row is an independent operating point of an imaginary 15 kW induction motor on a variable-frequency drive.
With no options, the output is data/amps.csv.
"""

import argparse
import math
import random
import sys


def operating_point(rng: random.Random) -> dict[str, str]:
    def between(low: float, high: float) -> float:
        return low + (high - low) * rng.random()

    def noise(deviation: float) -> float:
        # Python promises a repeatable sequence only for random(), so this does not use gauss().
        return deviation * 2 * (rng.random() + rng.random() + rng.random() - 1.5)

    hertz = between(15, 60)
    load = between(0.05, 1.15)  # Share of the rated torque.
    ambient = between(5, 40)
    supply = 400 + noise(9)
    imbalance = between(0, 3)
    wear = rng.random() ** 2
    acceleration = noise(40)
    airflow = between(0.6, 1.0) * (3 + hertz / 6)

    volts = min(supply, 8 * hertz + 10)
    flux = volts / (8 * hertz + 10)  # Falls once the drive runs out of voltage.
    torque = 97 * load + 0.12 * acceleration + 6 * wear
    slip = 1.4 * load / flux**2
    rpm = 30 * (hertz - slip)
    active = 25 * torque / 97 / flux
    amps = math.hypot(active, 11 * flux**3) * (1 + 0.012 * imbalance**2)
    rise = amps**2 / (5 + airflow)
    winding = ambient + rise + noise(9)
    shake = (0.6 + 3 * wear) * (rpm / 1500) + 1.5 * math.exp(-(((hertz - 37) / 3) ** 2))
    return {
        "speed_rpm": f"{rpm + noise(2):.1f}",
        "torque_nm": f"{97 * load + noise(1.2):.2f}",
        "acceleration_rpm_s": f"{acceleration + noise(2):.2f}",
        "drive_hz": f"{hertz:.2f}",
        "supply_v": f"{supply + noise(0.5):.1f}",
        "motor_v": f"{volts + noise(1):.1f}",
        "dc_bus_v": f"{1.35 * supply - 9 * load + noise(2):.1f}",
        "imbalance_pct": f"{imbalance + noise(0.05):.2f}",
        "supply_hz": f"{50 + noise(0.04):.3f}",
        "thd_pct": f"{3 + 2 / (0.5 + load) + noise(0.4):.2f}",
        "power_factor": f"{0.3 + 0.6 * math.tanh(1.6 * load) + noise(0.03):.3f}",
        "ambient_c": f"{ambient + noise(0.2):.1f}",
        "humidity_pct": f"{75 - ambient + noise(7):.1f}",
        "winding_u_c": f"{winding + noise(1) + imbalance:.1f}",
        "winding_v_c": f"{winding + noise(1):.1f}",
        "winding_w_c": f"{winding + noise(1) - imbalance:.1f}",
        "housing_c": f"{0.5 * (ambient + winding) + noise(2):.1f}",
        "bearing_drive_c": f"{ambient + 0.3 * rise + 18 * wear + rpm / 150 + noise(2):.1f}",
        "bearing_fan_c": f"{ambient + 0.2 * rise + 8 * wear + rpm / 200 + noise(2):.1f}",
        "heatsink_c": f"{ambient + 24 * load + noise(4):.1f}",
        "airflow_m_s": f"{airflow + noise(0.2):.2f}",
        "vibration_x_mm_s": f"{shake * between(0.9, 1.1):.3f}",
        "vibration_y_mm_s": f"{shake * between(0.6, 0.9):.3f}",
        "vibration_z_mm_s": f"{(0.3 * shake + 0.2 * imbalance) * between(0.8, 1.2):.3f}",
        "noise_db": f"{58 + rpm / 110 + 2 * shake + noise(1):.1f}",
        "oil_bar": f"{1.5 + rpm / 900 - 0.5 * wear + noise(0.08):.3f}",
        "oil_c": f"{ambient + 15 + 0.15 * rise + noise(2):.1f}",
        "shaft_runout_um": f"{12 + 35 * wear + noise(2):.1f}",
        "insulation_mohm": f"{900 * 2 ** (-winding / 40) * between(0.8, 1.2):.1f}",
        "hours_since_service": f"{8000 * math.sqrt(wear) * between(0.85, 1):.0f}",
        "amps": f"{amps + noise(0.15):.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=argparse.FileType("w"), default=sys.stdout, help="default: standard output")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    for row in range(options.rows):
        point = operating_point(rng)
        if row == 0:
            options.out.write(",".join(point) + "\n")
        options.out.write(",".join(point.values()) + "\n")
    options.out.flush()


if __name__ == "__main__":
    main()
