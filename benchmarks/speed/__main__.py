"""Time Sparring and its peers in steps per second, on one torch thread and without start-up.

Each contender tries its settings briefly, and is then timed at its best, in turns with the others.
The exit status is 1 if any bar is missed. Use a quiet machine, and compare only within one run.
"""

import argparse
import statistics

from benchmarks.isolation import in_own_process
from benchmarks.speed.rows import ROWS, Contender

TRIAL_SHARE = 1 / 3


def best_settings(contender: Contender, seconds: float) -> dict:
    def trial(settings: dict) -> float:
        result = in_own_process(contender.rate, settings, seconds)
        print(f"    trial of {contender.name} with {settings}: {result:,.0f}", flush=True)
        return result

    return max(contender.settings, key=trial) if len(contender.settings) > 1 else contender.settings[0]


def run_row(name: str, seconds: float, repeats: int) -> bool:
    print(name, flush=True)
    entrants = [(contender, best_settings(contender, seconds * TRIAL_SHARE)) for contender in ROWS[name]]
    rounds = [[in_own_process(c.rate, settings, seconds) for c, settings in entrants] for _ in range(repeats)]
    first, verdicts = statistics.median(rates[0] for rates in rounds), []
    for (contender, settings), rates in zip(entrants, zip(*rounds, strict=True), strict=True):
        median = statistics.median(rates)
        line = f"  {contender.name:<24}{median:>10,.0f} /s ({min(rates):,.0f} to {max(rates):,.0f})"
        if settings:
            line += f" with {settings}"
        if contender is not ROWS[name][0]:
            line += f"; ratio {first / median:.2f}"
        if contender.bar is not None:
            verdicts.append(first / median >= contender.bar)
            line += f", bar {contender.bar:g}: {'met' if verdicts[-1] else 'MISSED'}"
        print(line, flush=True)
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s"
    )
    parser.add_argument("--seconds", type=float, default=10, help="of each measurement (default: 10)")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median counts (default: 3)")
    arguments = parser.parse_args()
    if arguments.seconds <= 0 or arguments.repeats < 1:
        parser.error("--seconds and --repeats must be positive")
    verdicts = [run_row(name, arguments.seconds, arguments.repeats) for name in arguments.rows]
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
