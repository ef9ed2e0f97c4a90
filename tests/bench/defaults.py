"""Measures what is on by default adds to the tracing of a step, by turning it off and on within one process.

Usage: defaults.py MODEL SECONDS [UNPROFILED-MS [watch]]
Without gpu-profile nothing is turned, which is the null comparison.

Helpers stop the threads that sample stacks and that read NVML, with ptrace. PyTorch is told to skip the collector's
callback, and its allocator's import of the function that we catch is pointed back at the original. With `watch`,
all the collector's threads are stopped, and the addresses of its hooks on the driver are replaced too.
"""

import ctypes
import itertools
import mmap
import os
import re
import statistics
import struct
import subprocess
import sys
import time

import numpy
import paired
import worker

STEPS_IN_TURN = 2
PTRACE_CONT, PTRACE_SEIZE, PTRACE_INTERRUPT = 7, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000
PR_SET_PTRACER = 0x59616D61
# PyTorch numbers its callbacks from 1, and the collector's is the first.
OUR_CALLBACK = 1
PT_LOAD, PF_W = 1, 2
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


class MemoryHook:
    NAME = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

    def __init__(self, folder):
        library = f"{folder}/libc10_cuda.so"
        relocations = subprocess.check_output(["readelf", "-rW", library], text=True)
        offset = int(re.search(rf"^(\w+) .*{self.NAME}", relocations, re.M)[1], 16)
        # A handle points at the library's link map, which begins with its base.
        place = ctypes.c_size_t.from_address(ctypes.CDLL(library)._handle).value + offset
        self.slot = writable_word(place)
        original = ctypes.cast(ctypes.CDLL(f"{folder}/libc10.so")[self.NAME], ctypes.c_void_p).value
        self.targets = {False: original, True: self.slot.value}
        if original == self.slot.value:
            sys.exit("the allocator is not hooked")

    def turn(self, on):
        self.slot.value = self.targets[on]


def writable_segments():
    """The start and the size of the variables of each module but the collector."""
    segments = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    def note(module, _size, _data):
        base, name, headers, count = struct.unpack("QQQH", ctypes.string_at(module, 26))
        for kind, flags, _, start, _, _, size, _ in struct.iter_unpack(
            "IIQQQQQQ", ctypes.string_at(headers, 56 * count)
        ):
            if kind == PT_LOAD and flags & PF_W and b"gpu-profile" not in ctypes.string_at(name):
                segments.append((base + start & -8, size))
        return 0

    libc.dl_iterate_phdr(note, None)
    return segments


def writable_word(place):
    libc.mprotect(ctypes.c_void_p(place & -mmap.PAGESIZE), mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)
    return ctypes.c_size_t.from_address(place)


class DriverHooks:
    """Finds the variables of all libraries that hold the address of one of the collector's hooks on the driver."""

    def __init__(self):
        driver = ctypes.CDLL("libcuda.so.1")
        base, path = struct.unpack("QQ", ctypes.string_at(driver._handle, 16))
        symbols = subprocess.check_output(["nm", "-D", ctypes.string_at(path)], text=True)
        originals = {}
        for offset, name in re.findall(r"^(\w+) T (cu\w+)", symbols, re.M):
            found = ctypes.cast(driver[name], ctypes.c_void_p).value
            if found != base + int(offset, 16):
                originals[found] = base + int(offset, 16)
        self.slots = []
        for start, size in writable_segments():
            words = numpy.ctypeslib.as_array((ctypes.c_uint64 * (size // 8)).from_address(start))
            for place in numpy.flatnonzero(numpy.isin(words, numpy.array(list(originals), numpy.uint64))):
                hook = int(words[place])
                self.slots.append((writable_word(start + 8 * int(place)), originals[hook], hook))
        if not self.slots:
            sys.exit("the driver is not hooked")

    def turn(self, on):
        for slot, original, hook in self.slots:
            slot.value = hook if on else original


class Switch:
    def __init__(self, torch, own_threads, with_driver):
        libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1))
        folder = f"{torch.__path__[0]}/lib"
        self.is_on, self.torch = True, ctypes.CDLL(f"{folder}/libtorch_cpu.so")
        self.hooks = [MemoryHook(folder)] + ([DriverHooks()] if with_driver else [])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.holders = [
            subprocess.Popen([sys.executable, __file__, "--hold", str(one)], **pipes) for one in own_threads
        ]

    def turn(self, on):
        if on == self.is_on:
            return
        self.is_on = on
        self.torch["_ZN2at16reenableCallbackEm" if on else "_ZN2at15disableCallbackEm"](ctypes.c_ulong(OUR_CALLBACK))
        for hooks in self.hooks:
            hooks.turn(on)
        for holder in self.holders:
            print("on" if on else "off", file=holder.stdin, flush=True)
            if not holder.stdout.readline():
                sys.exit("a thread of the collector cannot be held")


def main(model, seconds, unprofiled_ms=None, watch=None):
    runner = worker.Worker(with_torch=True)
    runner.prepare(model)
    runner.time_steps(30)
    sampler = worker.threads("self", "gpu-profile-see")
    if watch:
        sampler += worker.threads("self", "gpu-profile") + worker.threads("self", "gpu-profile-gpu")
    switch = Switch(runner.torch, sampler + worker.threads("self", "gpu-profile-clk"), watch) if sampler else None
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
        who = "the collector's threads take" if watch else "the sampling thread takes"
        print(f"; {who} {(cpu + worker.cpu_seconds(sampler)) / on_seconds:.2%} of a core", end="")
        switch.turn(True)
        for holder in switch.holders:
            holder.communicate()
    print()


if __name__ == "__main__":
    hold_thread(int(sys.argv[2])) if sys.argv[1] == "--hold" else main(*sys.argv[1:])
