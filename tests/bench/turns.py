"""Times workloads under several profilers, and writes a line of JSON for each turn; see scripts/bench.

A round starts two processes for each variant. They take turns on the same CPUs, in a random order, while the
others wait on other CPUs. So whatever drifts hits all alike, and PyTorch starts only once for all workloads.
"""

import argparse
import contextlib
import json
import os
import pathlib
import random
import shutil
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Listener
from typing import NamedTuple


class Workload(NamedTuple):
    recipe: tuple
    steps: int  # in a turn
    turns: int = 3


WORKLOADS = {
    "resnet": Workload(("resnet",), 8),
    "launch-bound": Workload(("small-transformer",), 4),
    "gpu-bound": Workload(("large-transformer",), 2, 1),
    "empty-kernels": Workload(("loop", "empty_kernels", 1000), 10),
    "graph": Workload(("loop", "graph_nodes", 1000), 20),
    "nvtx-threads": Workload(("loop", "kernels_in_ranges", 3000), 3),
    "nvtx-pair": Workload(("loop", "range_pairs", 10000), 4, 15),
    "ddp": Workload(("ddp",), 3),
}
# Variants that say something about these workloads only.
ONLY_FOR = {"whole-graphs": ["graph"], "waiting": ["nvtx-pair"]}
ALL_CPUS = sorted(os.sched_getaffinity(0))
STAGES = ALL_CPUS[-4:], ALL_CPUS[-8:-4]
WINGS = ALL_CPUS[:-8] or ALL_CPUS


def is_for(variant, workload):
    return workload in next((names for word, names in ONLY_FOR.items() if word in variant), WORKLOADS)


def command(variant, name):
    tool, _, option = variant.partition("+")
    folder = f"profile-{name}"
    nsys = [os.environ.get("NSYS", "nsys"), "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-o", folder]
    ours = {"": [], "waiting": ["--start=manual"]}.get(option, [f"--with={option}"])
    before = {
        "floor": ["env", f"FLOOR={option}", f"CUDA_INJECTION64_PATH={os.environ['FLOOR_LIBRARY']}"],
        "gpu-profile": ["gpu-profile", "run", "-o", folder, "--bind=none", *ours, "--"],
        "nsys": [*nsys, "--cuda-graph-trace=" + ("graph" if option else "node")],
    }
    return [*before.get(tool, []), sys.executable, pathlib.Path(__file__).with_name("worker.py"), "door", name, tool]


class Worker:
    def __init__(self, variant, name):
        self.variant, self.name, self.link, self.pid = variant, name, None, None
        with open(f"{name}.log", "w") as log:
            self.process = subprocess.Popen(command(variant, name), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def move(self, cpus):
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cpus)

    def answer(self):
        with contextlib.suppress(EOFError):
            if self.link.poll(120):
                return self.link.recv()
        sys.exit(f"{self.name} has failed:\n{pathlib.Path(f'{self.name}.log').read_text()[-3000:]}")


def all_logs():
    return "".join(log.read_text()[-300:] for log in pathlib.Path().glob("*.log"))


def order(workers, *words):
    for worker in workers:
        worker.link.send(words)
    return [worker.answer() for worker in workers]


def start_workers(variants, number):
    with Listener("door", backlog=64) as door:
        workers = [Worker(variant, f"{variant}-{number}-{copy}") for variant in variants for copy in (0, 1)]
        for _ in workers:
            signal.alarm(120)
            link = door.accept()
            signal.alarm(0)
            name, pid = link.recv()
            worker = next(worker for worker in workers if worker.name == name)
            worker.link, worker.pid = link, pid
    return workers


def end_workers(workers):
    for worker in workers:
        worker.link.send(None)
    for worker in workers:
        worker.process.wait()
        summary = pathlib.Path(f"profile-{worker.name}/summary.json")
        if summary.exists() and "waiting" not in worker.variant:
            report = json.loads(summary.read_text())
            # Each of DDP's two ranks has a profile of its own.
            kinds = [problem["kind"] for problem in report["problems"] if problem["kind"] != "missing-ranks"]
            if kinds or report["ranks"][0]["dropped"]:
                print(f"{worker.name} has not recorded everything: {kinds}", file=sys.stderr)
        shutil.rmtree(summary.parent, ignore_errors=True)
        for file in pathlib.Path().glob(f"profile-{worker.name}.*"):
            file.unlink()


def take_turn(team, name, steps):
    for worker, cpus in zip(team, STAGES, strict=False):
        worker.move(cpus)
    seconds = order(team, "time", steps)[0]
    for worker in team:
        worker.move(WINGS)
    print(json.dumps({"workload": name, "variant": team[0].variant, "process": team[0].name, "seconds": seconds}))
    sys.stdout.flush()


def compare(workers, name):
    recipe, steps, turns = WORKLOADS[name]
    teams = [[worker] for worker in workers]
    random.shuffle(teams)
    if name == "gpu-bound":
        # The GPU has room for only one of them.
        for team in teams:
            order(team, "prepare", *recipe)
            take_turn(team, name, steps)
            order(team, "clear")
        return
    if name == "ddp":
        teams = [workers[first : first + 2] for first in range(0, len(workers), 2)]
    for place, worker in enumerate(workers):
        seat = (f"{os.getcwd()}/store-{workers[place - place % 2].name}", place % 2) if name == "ddp" else ()
        worker.link.send(("prepare", *recipe, *seat))
    for worker in workers:
        worker.answer()
    for _ in range(turns):
        for team in random.sample(teams, len(teams)):
            take_turn(team, name, steps)
    order(workers, "clear")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--apart", action="store_true", help="one process on the GPU at a time, as counters need")
    parser.add_argument("variants", nargs="+")
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("a worker has not started:\n" + all_logs()))
    for number in range(arguments.rounds):
        began = time.monotonic()
        workers = start_workers(arguments.variants, f"{os.getpid()}.{number}")
        laps = [f"start {time.monotonic() - began:.0f}"]
        for worker in workers:
            worker.move(WINGS)
        for group in [[worker] for worker in random.sample(workers, len(workers))] if arguments.apart else [workers]:
            for name in arguments.workloads:
                compare([worker for worker in group if is_for(worker.variant, name)], name)
                laps.append(f"{name} {time.monotonic() - began:.0f}")
            end_workers(group)
        print(f"round {number + 1}: {', '.join(laps)}, end {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
