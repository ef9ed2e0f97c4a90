"""Turns the lines of turns.py into a table: table.py BASELINE <LINES

A process counts with the median of its turns, and a variant with the mean of its processes. The intervals hold 95%,
by resampling the processes.
"""

import collections
import json
import random
import statistics
import sys


def estimate(figure, *samples):
    """The figure of the samples' means, and its interval."""
    drawn = sorted(
        figure(*(statistics.fmean(random.choices(sample, k=len(sample))) for sample in samples)) for _ in range(2000)
    )
    return figure(*map(statistics.fmean, samples)), drawn[50], drawn[-51]


def added(sample, base):
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*estimate(lambda own, other: own / other - 1, sample, base))


def main():
    random.seed(0)
    turns = collections.defaultdict(lambda: collections.defaultdict(lambda: collections.defaultdict(list)))
    for line in map(json.loads, sys.stdin):
        turns[line["workload"]][line["variant"]][line["process"]].append(line["seconds"] * 1e3)
    for workload, variants in turns.items():
        times = {name: list(map(statistics.median, processes.values())) for name, processes in sorted(variants.items())}
        base = times[sys.argv[1]]
        print(f"\n{workload:36}processes  ms a step  beside {sys.argv[1]}")
        for name, sample in times.items():
            row = f"  {name:34}{len(sample):9}{statistics.fmean(sample):11.4f}  "
            row += added(sample, base) if sample is not base else ""
            floor, nsys = (times.get(name.replace("gpu-profile", tool)) for tool in ("floor", "nsys"))
            if name.startswith("gpu-profile") and floor and nsys:
                share = estimate(lambda own, peer, plain: (own - plain) / (peer - plain), sample, nsys, base)
                row += f"; over the floor {added(sample, floor)}"
                row += "; {:.2f} ({:.2f} to {:.2f}) of what nsys adds".format(*share)
            print(row)


if __name__ == "__main__":
    main()
