"""Makes seeded synthetic timings, for tests/cluster/bench.bats.

Usage: synthetic.py trials EFFECT   prints how the intervals of 200 benchmarks with that effect fared, as JSON
       synthetic.py effects NOISE   the same for pairs of single steps with that noise, and three effects at once
       synthetic.py lines           prints the lines of one benchmark, in which gpu-profile adds 10%
"""

import json
import math
import random
import sys

import paired
import table

BLOCKS, PASSES, TRIALS = 16, 24, 200
# As standard deviations. The drift is a random walk, with a step for each turn.
PROCESS_OFFSET, DRIFT, TURN_NOISE = 0.05, 0.003, 0.01
# The machine also slows steadily, which would show as an effect if one variant always came first.
SLOWING_EACH_TURN = 0.004
INTERRUPTED_SHARE, INTERRUPTION = 0.02, 1.5


def lines(seed, processes, process_offset=PROCESS_OFFSET):
    """`processes` has, for each process of a block, the true cost of each variant that it runs."""
    generator, level = random.Random(seed), 0
    for block in range(BLOCKS):
        offsets = [generator.gauss(0, process_offset) for _ in processes]
        turns = [(*turn, offset) for own, offset in zip(processes, offsets, strict=True) for turn in own.items()]
        for number, order in zip(range(PASSES), paired.balanced_orders(turns, generator), strict=False):
            for name, cost, offset in order:
                level += generator.gauss(SLOWING_EACH_TURN, DRIFT)
                time = (1 + cost) * math.exp(level + offset + generator.gauss(0, TURN_NOISE))
                time *= INTERRUPTION if generator.random() < INTERRUPTED_SHARE else 1
                line = {"workload": "model", "variant": name, "block": block, "pass": number}
                yield json.dumps(line | {"figures": {"ms": time}})


def trials(effect):
    """For a switch within a process, and for two processes, counts the intervals that hold the truth or exclude 0."""
    counts = {kind: {"hold_truth": 0, "exclude_zero": 0} for kind in ("within", "between")}
    for seed in range(TRIALS):
        series = table.read(lines(seed, [{"off": 0, "on": effect}, {"other": effect}]))["model", "ms"]
        for kind, name in ("within", "on"), ("between", "other"):
            _, low, high = paired.ratio([series[name]], [series["off"]])
            counts[kind]["hold_truth"] += low <= 1 + effect <= high
            counts[kind]["exclude_zero"] += not low <= 1 <= high
    return counts


def effect_trials(noise):
    truths = {"small": 0.002, "nothing": 0, "planted": 0.005}
    held, generator = dict.fromkeys(truths, 0), random.Random(0)

    def step(names):
        time = math.prod(1 + truths[name] for name in names) * math.exp(generator.gauss(0, noise))
        return time * (INTERRUPTION if generator.random() < INTERRUPTED_SHARE else 1)

    for _ in range(TRIALS):
        firsts = [[name for name in truths if generator.random() < 0.5] for _ in range(1000)]
        pairs = [(first, [step(first), step(truths.keys() - first)]) for first in firsts]
        for name, (_, low, high) in paired.effects(pairs, list(truths)).items():
            held[name] += low <= truths[name] <= high
    return held


if __name__ == "__main__":
    if sys.argv[1] == "trials":
        print(json.dumps(trials(float(sys.argv[2]))))
    elif sys.argv[1] == "effects":
        print(json.dumps(effect_trials(float(sys.argv[2]))))
    else:
        costs = {"plain": 0, "floor": 0.1, "nsys": 0.4, "gpu-profile": 0.1, "baseline": 0.2}
        windows = {"gpu-profile": 0.02, "baseline": 0.07}
        switched = [{f"{tool} @window off": 0, f"{tool} @window on": cost} for tool, cost in windows.items()]
        print(*lines(0, [{name: cost} for name, cost in costs.items()] + switched, process_offset=0.002), sep="\n")
