"""Times workloads under several profilers, and writes a line of JSON for each turn; see scripts/bench.

A round starts several blocks of processes at once (see paired.py). They take turns on the same CPUs, while the others
wait on other CPUs. A variant is a tool, its options, and perhaps a switch, as in "gpu-profile --with=mpi @window".
The tools are plain, floor, gpu-profile, baseline (gpu-profile from the build in BASELINE) and nsys. An option of the
product's in the form NAME=VALUE sets a variable. A process with a switch takes two turns in each pass, one with it off
and one with it on. In place of a switch, the product may have a state, in which it stays for all its turns.
"""

import argparse
import contextlib
import itertools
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

import paired
import worker


class Workload(NamedTuple):
    recipe: tuple  # for Worker.prepare
    steps: int  # in a turn
    passes: int
    threads: int = 1  # that launch at the same time
    ranks: int = 1
    fills_gpu: bool = False  # so the blocks run one after another, and a process frees its cache after a turn


WORKLOADS = {
    "resnet": Workload(("resnet",), 4, 10),
    "launch-bound": Workload(("small_transformer",), 4, 10),
    "compiled": Workload(("compiled_transformer",), 4, 10),
    "decoding": Workload(("decoding",), 4, 6),
    "decoding-ahead": Workload(("decoding", 16), 1, 4),
    "gpu-bound": Workload(("large_transformer",), 2, 2, fills_gpu=True),
    "empty-kernels": Workload(("loop", "empty_kernels", 1000), 4, 20),
    "kernels-among-calls": Workload(("loop", "kernels_among_calls", 1000), 4, 10),
    "graph": Workload(("loop", "graph_nodes", 1000), 12, 20),
    "stream-waits": Workload(("loop", "stream_waits", 1000), 4, 10),
    "nvtx-threads": Workload(("loop", "kernels_in_ranges", 3000), 2, 10, threads=3),
    "nvtx-pairs": Workload(("loop", "range_pairs", 10000), 1, 30),
    "ddp": Workload(("ddp",), 2, 4, ranks=2),
}
# For each switch, whether the on turn may come first. A window takes too long to close for that, and the null
# comparison keeps the same order, so that it shows any bias that the order causes.
SWITCHES = {"nothing": False, "half-percent": False, "window": False, "nvtx": True}
SWITCHES |= dict.fromkeys(worker.PROFILER_OPTIONS, True)
# The options for each state: in a window that the program opened after CUDA had started, after that window, and waiting
# for a cudaProfilerStart that never comes.
STATES = {"late": worker.WINDOW_OPTIONS[:1], "after": worker.WINDOW_OPTIONS[:2], "before": ["--start=profiler-api"]}
# That many copies of ResNet-18 fit into a GPU of 80 GB.
MOST_PROCESSES = 20
PATIENCE_SECONDS = 180
# The collector flushes every 250 ms, and has then read all that a turn left.
SETTLING_SECONDS = 0.6
IDLE_SECONDS = 1
# As a multiple of a turn's steps.
LONG_TURN = 6

ALL_CPUS = sorted(os.sched_getaffinity(0))
RANKS_CPUS = ALL_CPUS[-4:], ALL_CPUS[-8:-4] or ALL_CPUS
WAITING_CPUS = ALL_CPUS[:-8] or ALL_CPUS[:1]


class Variant(NamedTuple):
    name: str
    tool: str
    options: list
    switch: str | None
    state: str | None = None

    @classmethod
    def parse(cls, name):
        words, _, switch = name.partition(" @")
        tool, *options = words.split()
        is_product = tool in ("gpu-profile", "baseline")
        if not is_product and tool not in ("plain", "floor", "nsys"):
            raise argparse.ArgumentTypeError(f"'{tool}' is no tool")
        if is_product and switch in STATES:
            return cls(name, tool, options + STATES[switch], None, switch)
        if switch and (switch not in SWITCHES or (switch == "window" and not is_product)):
            raise argparse.ArgumentTypeError(f"{tool} has no switch '{switch}'")
        return cls(name, tool, options, switch or None)

    def records(self):
        waits = "--start=manual" in self.options or self.state in ("before", "after")
        return self.tool in ("gpu-profile", "baseline") and not waits

    def launcher(self, folder):
        if self.tool == "plain":
            return []
        if self.tool == "floor":
            return ["env", f"FLOOR={','.join(self.options)}", f"CUDA_INJECTION64_PATH={os.environ['FLOOR_LIBRARY']}"]
        if self.tool == "nsys":
            tracing = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none"]
            return [os.environ.get("NSYS", "nsys"), "profile", *tracing, "-o", folder, *self.options]
        program = f"{os.environ['BASELINE']}/gpu-profile" if self.tool == "baseline" else "gpu-profile"
        windows = worker.WINDOW_OPTIONS if self.switch == "window" else []
        variables = [option for option in self.options if option[0].isupper()]
        options = [option for option in self.options if option not in variables]
        return ["env", *variables, program, "run", "-o", folder, "--bind=none", *windows, *options, "--"]


class Process:
    def __init__(self, variant, block, name, with_torch):
        self.variant, self.block, self.name = variant, block, name
        self.link, self.pid, self.windows, self.closed_at = None, None, 0, 0
        self.log = pathlib.Path(f"{name}.log")
        command = [*variant.launcher(f"profile-{name}"), sys.executable, worker.__file__, "door", name]
        with self.log.open("w") as log:
            words = command + ["torch"] * with_torch
            self.child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def pin(self, launching_cpus, other_cpus):
        launching = [self.pid, *worker.threads(self.pid, worker.AUTOGRAD_THREADS)]
        for thread in worker.threads(self.pid, ".*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, launching_cpus if thread in launching else other_cpus)

    def fail(self):
        sys.exit(f"{self.variant.name} has failed:\n{self.log.read_text()[-3000:]}")

    def answer(self):
        with contextlib.suppress(EOFError, ConnectionError):
            if self.link.poll(PATIENCE_SECONDS):
                return self.link.recv()
        self.fail()

    def flaws(self):
        """Why the product may have seemed cheaper than it is."""
        if not self.variant.records():
            return []
        summary = pathlib.Path(f"profile-{self.name}/summary.json")
        if not summary.exists():
            return ["no report"]
        report = json.loads(summary.read_text())
        # Each of DDP's two ranks has a profile of its own.
        flaws = [problem["kind"] for problem in report["problems"] if problem["kind"] != "missing-ranks"]
        if self.windows and (opened := report["window"]["index"]) != self.windows:
            flaws.append(f"{opened} of {self.windows} windows")
        return flaws + ["dropped events" for rank in report["ranks"] if rank["dropped"]]


def order(processes, *words):
    for process in processes:
        process.link.send(words)
    return [process.answer() for process in processes]


def start(variants, blocks, with_torch):
    # Which process starts first is left to chance, in case it matters for where its memory lies.
    places = random.sample(list(itertools.product(blocks, enumerate(variants))), len(blocks) * len(variants))
    with Listener("door", backlog=len(places)) as door:
        started = [Process(variant, block, f"{block}-{index}", with_torch) for block, (index, variant) in places]
        awaited, deadline = {process.name: process for process in started}, time.monotonic() + PATIENCE_SECONDS

        def check(*_):
            for process in awaited.values():
                if process.child.poll() is not None or time.monotonic() > deadline:
                    process.fail()

        signal.signal(signal.SIGALRM, check)
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        while awaited:
            link = door.accept()
            name, pid = link.recv()
            process = awaited.pop(name)
            process.link, process.pid = link, pid
        signal.setitimer(signal.ITIMER_REAL, 0)
    return started


def end(processes):
    for process in processes:
        process.pin(ALL_CPUS, ALL_CPUS)
        process.link.send(None)
    for process in processes:
        if process.child.wait() != 0:
            process.fail()
        if flaws := process.flaws():
            print(f"{process.variant.name} has not recorded everything: {', '.join(flaws)}", file=sys.stderr)
        shutil.rmtree(f"profile-{process.name}", ignore_errors=True)
        for file in pathlib.Path().glob(f"profile-{process.name}.*"):
            file.unlink()


def write(name, team, number, figures, state=""):
    recipe = WORKLOADS[name].recipe
    workload = f"{name}, {recipe[2]} a step" if recipe[0] == "loop" else name
    line = {"workload": workload, "variant": team[0].variant.name + state, "block": team[0].block, "pass": number}
    print(json.dumps(line | {"figures": figures}), flush=True)


@contextlib.contextmanager
def running(team, workload):
    """A team is the ranks of one job."""
    for process, cpus in zip(team, RANKS_CPUS, strict=False):
        # The same CPUs for all, since the scheduler's choice could make one process faster than another.
        process.pin(cpus[-workload.threads :], cpus[: max(1, len(cpus) // 2)])
    yield
    if workload.fills_gpu:
        order(team, "release")
    for process in team:
        process.pin(WAITING_CPUS, WAITING_CPUS)


def take_turns(name, team, number):
    """Pass -1 is not counted: it pays what a switch costs only the first time."""
    workload, switch = WORKLOADS[name], team[0].variant.switch
    states = [False] if not switch else [True, False] if SWITCHES[switch] and number % 2 else [False, True]
    with running(team, workload):
        # Or the first of two turns would be the only one to find the caches full of another process's data.
        order(team, "time_steps", 1)
        for on in states:
            figures = order(team, "turn", workload.steps, switch, on)[0]
            if workload.threads > 1:
                figures = {"ms a step": figures["ms a step"]}
            if number >= 0:
                write(name, team, number, figures, "" if not switch else " on" if on else " off")
    for process in team if switch == "window" else []:
        process.windows += 1
        process.closed_at = time.monotonic() + worker.CLOSING_SECONDS


def measure_totals(name, teams):
    """The collector works after a short turn has ended, so its CPU time is taken around a longer one."""

    def totals_after(seconds):
        time.sleep(seconds)
        return order([team[0] for team in teams], "totals")

    workload = WORKLOADS[name]
    tracing = [team for team in teams if team[0].variant.records() and not team[0].variant.switch]
    snapshots = [totals_after(SETTLING_SECONDS)]
    for team in tracing:
        with running(team, workload):
            order(team, "time_steps", workload.steps * LONG_TURN)
    snapshots += [totals_after(SETTLING_SECONDS), totals_after(IDLE_SECONDS)]
    for team, first, last, idle in zip(teams, *snapshots, strict=True):
        idle_rate = (idle["collector"] - last["collector"]) / (idle["time"] - last["time"])
        figures = {"peak MB": last["peak"] / 1024}
        if team in tracing:
            # It also wakes up while the other processes have their turns, which is no cost of a step.
            used = {key: last[key] - first[key] for key in last}
            working = used["collector"] - idle_rate * (used["time"] - used["busy"])
            figures["collector's ms of CPU a step"] = working * 1e3 / (workload.steps * LONG_TURN)
        if not team[0].variant.switch:
            figures["idle collector's ms of CPU a second"] = idle_rate * 1e3
        write(name, team, 0, figures)


def enter_states(processes):
    opening = [each for each in processes if each.variant.state in ("late", "after") and not each.windows]
    for process in opening:
        process.windows = 1
        order([process], "trace_a_step", process.variant.state == "after")
    time.sleep(worker.CLOSING_SECONDS if opening else 0)


def blocks_of(teams):
    return [[team for team in teams if team[0].block == block] for block in {team[0].block for team in teams}]


def compare(name, teams):
    workload, processes = WORKLOADS[name], list(itertools.chain(*teams))
    for team in teams:
        for rank, process in enumerate(team):
            process.pin(ALL_CPUS, ALL_CPUS)
            rendezvous = (f"{os.getcwd()}/store-{team[0].name}", rank) if workload.ranks > 1 else ()
            process.link.send(("prepare", *workload.recipe, *rendezvous))
            if workload.fills_gpu:
                process.answer()
                process.link.send(("release",))
    for process in processes:
        process.answer()
        process.pin(WAITING_CPUS, WAITING_CPUS)
    enter_states(processes)
    blocks = blocks_of(teams)
    orders = [paired.balanced_orders(block, random) for block in blocks]

    def make_pass(number, groups):
        for group in groups:
            # For all of a block at once, or its turns would not be next to each other.
            time.sleep(max(0, *(team[0].closed_at - time.monotonic() for team in group)))
            for team in group:
                take_turns(name, team, number)

    make_pass(-1, blocks)
    for number in range(workload.passes):
        make_pass(number, map(next, orders))
    measure_totals(name, teams)
    order(processes, "clear")


def teams_for(workload, processes):
    """Ranks of one job are the same variant in neighbouring blocks."""
    ordered = sorted(processes, key=lambda process: (process.variant.name, process.name))
    teams = [ordered[first : first + workload.ranks] for first in range(0, len(ordered), workload.ranks)]
    return random.sample(teams, len(teams))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, required=True, help="seconds, but one round is always made")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, required=True)
    parser.add_argument("--apart", action="store_true", help="one process on the GPU at a time, as counters need")
    parser.add_argument("--passes", type=int, help="in place of each workload's own number")
    parser.add_argument("variants", nargs="+", type=Variant.parse)
    arguments = parser.parse_args()
    if arguments.passes:
        WORKLOADS.update({name: workload._replace(passes=arguments.passes) for name, workload in WORKLOADS.items()})
    variants, workloads = arguments.variants, [WORKLOADS[name] for name in arguments.workloads]
    ranks = max(workload.ranks for workload in workloads)
    if len({variant.name for variant in variants}) < len(variants) or (arguments.apart and ranks > 1):
        parser.error("variants must differ, and ranks of one job cannot run apart")
    with_torch = any(workload.recipe[0] != "loop" for workload in workloads)
    with_torch |= any(variant.switch in worker.PROFILER_OPTIONS for variant in variants)
    block_count = max(1, MOST_PROCESSES // len(variants) // ranks) * ranks
    deadline = time.monotonic() + arguments.duration
    # The product's supervisors inherit this, and so build their reports away from the turns.
    os.sched_setaffinity(0, ALL_CPUS[:-4] or WAITING_CPUS)
    for number in itertools.count(1):
        began = time.monotonic()
        processes = start(variants, [f"{os.getpid()}.{number}.{block}" for block in range(block_count)], with_torch)
        laps = [f"start {time.monotonic() - began:.0f}"]
        for group in [[process] for process in processes] if arguments.apart else [processes]:
            for name, workload in zip(arguments.workloads, workloads, strict=True):
                teams = teams_for(workload, group)
                for together in blocks_of(teams) if workload.fills_gpu else [teams]:
                    compare(name, together)
                laps.append(f"{name} {time.monotonic() - began:.0f}")
            end(group)
        taken = time.monotonic() - began
        print(f"round {number}: {', '.join(laps)}, end {taken:.0f} s", file=sys.stderr)
        if time.monotonic() + taken > deadline:
            break


if __name__ == "__main__":
    main()
