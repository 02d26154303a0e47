"""The benchmark behind bench/run and bench/publish."""
