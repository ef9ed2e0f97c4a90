"""Runs workloads when turns.py says so, and answers with their times.

Usage: worker.py SOCKET NAME [torch]
       worker.py --alone MODEL STEPS    prints the nanoseconds of CPU that the recording thread took
"""

import contextlib
import ctypes
import functools
import gc
import os
import pathlib
import re
import resource
import sys
import time
from multiprocessing.connection import Client

# PyTorch launches the backward pass from threads of its own.
AUTOGRAD_THREADS = "pt_autograd.*"
COLLECTOR_THREADS = "gpu-profile.*"
# The collector traces ahead of a start that it expects. It does not expect a range with a high number until it has
# seen lower ones, so with this name CUPTI is off between the windows.
WINDOW_OPTIONS = ["--start=nvtx:open99", "--stop=nvtx:close", "--windows=unlimited"]
# The collector traces for 2 s after a stop that the program has raised, and then reads what is left.
CLOSING_SECONDS = 2.6
PROFILER_OPTIONS = {"torch-profiler": {}, "torch-profiler-detail": {"record_shapes": True, "with_stack": True}}


def threads(pid, pattern):
    """The ids of the process's threads whose names match."""
    found = []
    for thread in pathlib.Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if re.fullmatch(pattern, (thread / "comm").read_text().strip()):
                found.append(int(thread.name))
    return found


def cpu_seconds(own_threads):
    # This is how Linux numbers the CPU clock of a thread.
    return sum(time.clock_gettime(~thread << 3 | 6) for thread in own_threads)


@functools.cache
def loops():
    return ctypes.CDLL("./loops.so")


class Worker:
    """turns.py calls the public methods by name."""

    def __init__(self, with_torch):
        self.launch, self.wait, self.busy_seconds = None, None, 0
        if with_torch:
            # Before CUDA starts, so that the profilers find PyTorch's CUPTI and load no other.
            import models

            self.models, self.torch = models, models.torch

    def prepare(self, maker, *arguments):
        if maker == "loop":
            function = getattr(loops(), arguments[0])
            self.launch, self.wait = lambda _: function(arguments[1]), lambda: None
        else:
            self.launch, self.wait = getattr(self.models, maker)(*arguments), self.torch.cuda.synchronize
        self.time_steps(2)

    def clear(self):
        self.launch = None
        if hasattr(self, "torch"):
            gc.collect()
            self.release()

    def release(self):
        self.torch.cuda.empty_cache()

    def turn(self, steps, switch=None, on=False):
        """Times that many steps, after some that warm the caches and absorb the cost of switching."""
        with self._switched_on(switch) if on else contextlib.nullcontext():
            with_ranges = on or switch != "nvtx"
            self.time_steps(max(1, steps // 4), with_ranges)
            return self.time_steps(steps, with_ranges, 0.005 if on and switch == "half-percent" else 0)

    def trace_a_step(self, closes):
        loops().empty_range(b"open99")
        self.time_steps(1)
        if closes:
            loops().empty_range(b"close")

    def totals(self):
        peak = re.search(r"VmHWM:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())
        return {
            "time": time.monotonic(),
            "busy": self.busy_seconds,
            "collector": cpu_seconds(threads("self", COLLECTOR_THREADS)),
            # gVisor has only the second, which starts at the parent's peak.
            "peak": int(peak[1]) if peak else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }

    def _switched_on(self, switch):
        if switch == "window":
            return self._window()
        if switch in PROFILER_OPTIONS:
            return self.torch.profiler.profile(**PROFILER_OPTIONS[switch])
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def _window(self):
        loops().empty_range(b"open99")
        yield
        loops().empty_range(b"close")

    def time_steps(self, count, with_ranges=True, planted_share=0):
        launching, cpu = [os.getpid(), *threads("self", AUTOGRAD_THREADS)], 0
        start = time.perf_counter()
        for _ in range(count):
            # Without the wait for the GPU, which spins.
            cpu -= cpu_seconds(launching)
            self.launch(with_ranges)
            cpu += cpu_seconds(launching)
            self.wait()
        until = start + (time.perf_counter() - start) * (1 + planted_share)
        while (end := time.perf_counter()) < until:
            pass
        self.busy_seconds += end - start
        return {"ms a step": (end - start) * 1e3 / count, "launching threads' ms of CPU a step": cpu * 1e3 / count}


def run_alone(model, steps):
    worker = Worker(with_torch=True)
    worker.prepare(model)
    recording = threads("self", "gpu-profile")
    before = cpu_seconds(recording)
    worker.time_steps(int(steps))
    print(round((cpu_seconds(recording) - before) * 1e9))


def serve(socket, name, with_torch=""):
    worker, driver = Worker(with_torch), Client(socket)
    driver.send((name, os.getpid()))
    while order := driver.recv():
        driver.send(getattr(worker, order[0])(*order[1:]))
    if with_torch and worker.torch.distributed.is_initialized():
        worker.torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_alone(*sys.argv[2:]) if sys.argv[1] == "--alone" else serve(*sys.argv[1:])
