"""Measures what the samples and PyTorch's ranges add to a step, by turning them off and on within one process.

Usage: defaults.py MODEL SECONDS [UNPROFILED-MS]   Without gpu-profile nothing is turned, which is the null comparison.

A helper stops the sampling thread alone with ptrace, and PyTorch is told to skip the collector's callback.
"""

import ctypes
import itertools
import os
import statistics
import subprocess
import sys
import time

import paired
import worker

STEPS_IN_TURN = 2
PTRACE_CONT, PTRACE_SEIZE, PTRACE_INTERRUPT = 7, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000
PR_SET_PTRACER = 0x59616D61
# PyTorch numbers its callbacks from 1, and the collector's is the first.
OUR_CALLBACK = 1
libc = ctypes.CDLL(None, use_errno=True)


def hold_thread(thread):
    """Stops the thread, or lets it go on, for each line of input."""

    def ask(request):
        if libc.ptrace(request, thread, None, None) != 0:
            raise OSError(ctypes.get_errno(), "ptrace failed")

    ask(PTRACE_SEIZE)
    for order in sys.stdin:
        ask(PTRACE_CONT if order == "on\n" else PTRACE_INTERRUPT)
        if order != "on\n":
            os.waitpid(thread, WAIT_FOR_THREADS)
        print(flush=True)


class Switch:
    def __init__(self, torch, sampler):
        libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1))
        self.is_on, self.torch = True, ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so")
        command = [sys.executable, __file__, "--hold", str(sampler)]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def turn(self, on):
        if on == self.is_on:
            return
        self.is_on = on
        self.torch["_ZN2at16reenableCallbackEm" if on else "_ZN2at15disableCallbackEm"](ctypes.c_ulong(OUR_CALLBACK))
        print("on" if on else "off", file=self.holder.stdin, flush=True)
        if not self.holder.stdout.readline():
            sys.exit("the sampling thread cannot be held")


def main(model, seconds, unprofiled_ms=None):
    runner = worker.Worker(with_torch=True)
    runner.prepare(model)
    runner.time_steps(30)
    sampler = worker.threads("self", "gpu-profile-see")
    switch = Switch(runner.torch, *sampler) if sampler else None
    times, on_seconds, cpu = {False: [], True: []}, 0, -worker.cpu_seconds(sampler)
    end = time.monotonic() + float(seconds)
    # Each pair has the reverse order of the one before, so that drift cancels out.
    for order in itertools.cycle([(False, True), (True, False)]):
        for on in order:
            began = time.monotonic()
            if switch:
                switch.turn(on)
            # A step that follows the switch is not timed, and one that follows none has the same place.
            runner.time_steps(1)
            times[on].append(runner.time_steps(STEPS_IN_TURN)["ms a step"])
            on_seconds += (time.monotonic() - began) * on
        if time.monotonic() > end:
            break
    step = statistics.median(times[False])
    added = paired.trimmed_mean([on - off for on, off in zip(times[True], times[False], strict=True)])
    shares = "{:+.2%} ({:+.2%} to {:+.2%})".format(*(value / float(unprofiled_ms or step) for value in added))
    print(f"{step:.3f} ms a step; on adds {shares} of the unprofiled step, in {len(times[True])} pairs", end="")
    if switch:
        print(f"; the sampling thread takes {(cpu + worker.cpu_seconds(sampler)) / on_seconds:.2%} of a core", end="")
        switch.turn(True)
        switch.holder.communicate()
    print()


if __name__ == "__main__":
    hold_thread(int(sys.argv[2])) if sys.argv[1] == "--hold" else main(*sys.argv[1:])
