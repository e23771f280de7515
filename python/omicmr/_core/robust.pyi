from omicmr._core.subsets import Regression

def ladder_odds(
    rungs: list[Regression],
    log_base: float,
    sizes: tuple[int, int],
    precision: float,
    most_sweeps: int,
    seed: int,
    threads: int,
) -> tuple[float, float, int]: ...
