"""Time Sparring and its peers side by side, on the same work.

Each contender tries its settings briefly, and is then timed at its best, in turns with the others.
The exit status is 1 if any bar is missed. Use a quiet machine, and compare only within one run.
"""

import argparse
import os
import statistics
from typing import Any

from benchmarks.isolation import in_own_process
from benchmarks.speed.rows import ROWS, Contender, Row
from benchmarks.speed.work import BENCHMARL

TRIAL_SHARE = 1 / 4


def best_settings(contender: Contender, seconds: float, copies: int | None) -> dict[str, Any]:
    if len(contender.settings) == 1:
        return contender.settings[0]
    if copies:
        return {"copies": copies}
    rates = in_own_process(contender.measure, contender.settings, seconds)
    trials = ", ".join(f"{each}: {rate:,.0f}" for each, rate in zip(contender.settings, rates, strict=True))
    print(f"    trials of {contender.name}: {trials}", flush=True)
    return contender.settings[rates.index(max(rates))]


def run_row(row: Row, seconds: float, repeats: int, copies: int | None) -> bool:
    present = [each for each in row.contenders if each.name != "BenchMARL" or BENCHMARL in os.environ]
    entrants = [(contender, best_settings(contender, seconds * TRIAL_SHARE, copies)) for contender in present]
    rounds = [[in_own_process(c.measure, [own], seconds)[0] for c, own in entrants] for _ in range(repeats)]
    medians, digits = {}, 1 if row.unit == "s" else 0
    for (contender, settings), figures in zip(entrants, zip(*rounds, strict=True), strict=True):
        medians[contender.name] = median = statistics.median(figures)
        spread = f"{min(figures):,.{digits}f} to {max(figures):,.{digits}f}"
        print(
            f"  {contender.name:<28}{median:>10,.{digits}f} {row.unit} ({spread}) {settings or ''}",
            flush=True,
        )
    missed = False
    for (ours, peer), bar in row.bars.items():
        if peer not in medians:
            print(f"  {peer} was left out: set {BENCHMARL} to a Python that has benchmarl and vmas.")
            continue
        ratio = medians[peer] / medians[ours] if row.unit == "s" else medians[ours] / medians[peer]
        missed |= ratio < bar
        verdict = f"; bar {bar:.3g}: {'MISSED' if ratio < bar else 'met'}" if bar else ""
        print(f"  {ours} is {ratio:.2f} times as fast as {peer}{verdict}", flush=True)
    return not missed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s"
    )
    parser.add_argument("--seconds", type=float, default=10, help="of each measurement (default: 10)")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median counts (default: 3)")
    parser.add_argument(
        "--copies", type=int, help="of the environment, where there is a choice; skips the trials"
    )
    arguments = parser.parse_args()
    if arguments.seconds <= 0 or arguments.repeats < 1:
        parser.error("--seconds and --repeats must be positive")
    verdicts = []
    for name in arguments.rows:
        print(name, flush=True)
        verdicts.append(run_row(ROWS[name], arguments.seconds, arguments.repeats, arguments.copies))
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
