"""Measures what is on by default adds to the tracing of a step, by turning it off and on within one process.

Helpers stop the threads that sample stacks and that read NVML, with ptrace. PyTorch's calls of the two functions that
we catch, for its ranges and for its allocator's totals, are pointed back at the originals. With --watch,
all the collector's threads are stopped, and the addresses of its hooks on the driver are replaced too.
"""

import argparse
import ctypes
import json
import mmap
import os
import random
import re
import select
import statistics
import struct
import subprocess
import sys
import time

import numpy
import paired
import worker

# A known cost, which shows what the benchmark can resolve.
PLANTED, PLANTED_SHARE = "a planted 0.5%", 0.005
# The threads run freely for this share of the time beforehand.
FREE_SHARE = 0.05
# What became due while they were held is left out of the step, which then has their usual work.
CATCH_UP_SECONDS = 0.0005
PTRACE_CONT, PTRACE_SEIZE, PTRACE_INTERRUPT = 7, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000
PR_SET_PTRACER = 0x59616D61
MEMORY_REPORT = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
RANGE_CONSTRUCTOR = "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
PT_LOAD, PF_W = 1, 2
libc = ctypes.CDLL(None, use_errno=True)


def hold_thread(thread):
    """Stops the thread, or lets it go on, as each line of input says."""

    def ask(request):
        if libc.ptrace(request, thread, None, None) != 0:
            raise OSError(ctypes.get_errno(), "ptrace failed")

    ask(PTRACE_SEIZE)
    last = "on\n"
    for order in sys.stdin:
        if order != last:
            ask(PTRACE_CONT if order == "on\n" else PTRACE_INTERRUPT)
            if order != "on\n":
                os.waitpid(thread, WAIT_FOR_THREADS)
        last = order
        print(flush=True)


class ImportHook:
    """One of PyTorch's functions, which the collector catches in the table through which a library calls it."""

    def __init__(self, name, caller, definer):
        place = re.search(rf"^(\w+) .*{name}", subprocess.check_output(["readelf", "-rW", caller], text=True), re.M)
        code = re.search(rf"^(\w+) T {name}", subprocess.check_output(["nm", "-D", definer], text=True), re.M)
        self.slot = writable_word(base_of(caller) + int(place[1], 16))
        self.targets = {False: base_of(definer) + int(code[1], 16), True: self.slot.value}
        if self.targets[False] == self.targets[True]:
            sys.exit(f"{name} is not hooked")

    def turn(self, on):
        self.slot.value = self.targets[on]


def base_of(library):
    # A handle points at the library's link map, which begins with its base.
    return ctypes.c_size_t.from_address(ctypes.CDLL(library)._handle).value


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


def spin(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


class HeldThreads:
    def __init__(self, threads):
        libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.holders = [subprocess.Popen([sys.executable, __file__, "--hold", str(one)], **pipes) for one in threads]

    def turn(self, on):
        """It spins, since a CPU that has slept comes back with cold caches."""
        for holder in self.holders:
            print("on" if on else "off", file=holder.stdin, flush=True)
        for holder in self.holders:
            while not select.select([holder.stdout], [], [], 0)[0]:
                pass
            if not holder.stdout.readline():
                sys.exit("a thread of the collector cannot be held")
        spin(CATCH_UP_SECONDS)


def time_step(runner, parts, parts_on):
    # Each part is turned whether it changes or not, so that all steps follow the same work.
    for name, part in parts.items():
        part.turn(name in parts_on)
    start = time.perf_counter()
    runner.launch(True)
    runner.wait()
    spin((time.perf_counter() - start) * PLANTED_SHARE * (PLANTED in parts_on))
    return (time.perf_counter() - start) * 1e3


def time_pairs(runner, parts, groups, seconds):
    """Pairs of steps, for paired.effects.

    Each group of parts is on in one of the two. Chance decides which, for each group by itself. So drift and the other
    groups cancel out, and all pairs count for every group.
    """
    pairs, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        first = [name for name in groups if random.random() < 0.5]
        turns = [{part for name in names for part in groups[name]} for names in (first, groups.keys() - first)]
        pairs.append((first, [time_step(runner, parts, parts_on) for parts_on in turns]))
    return pairs


def pin():
    """The launching threads take turns on one CPU, since a move to another adds more noise than all that we measure."""
    cpus = sorted(os.sched_getaffinity(0))
    launching = [os.getpid(), *worker.threads("self", worker.AUTOGRAD_THREADS)]
    others = cpus[: max(1, len(cpus) // 2)]
    for thread in worker.threads("self", ".*"):
        os.sched_setaffinity(thread, cpus[-1:] if thread in launching else others)
    return others


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("seconds", type=float)
    parser.add_argument("--unprofiled-ms", type=float, help="what the shares are of, if not this process's step")
    parser.add_argument("--watch", action="store_true")
    parser.add_argument("--parts", action="store_true", help="tell what each part adds, in place of their sum")
    arguments = parser.parse_args()
    runner = worker.Worker(with_torch=True)
    runner.prepare(arguments.model)
    runner.time_steps(30)
    own_threads = worker.threads("self", worker.COLLECTOR_THREADS if arguments.watch else "gpu-profile-(see|clk)")
    folder, parts = f"{runner.torch.__path__[0]}/lib", {}
    if own_threads:
        parts = {
            "threads": HeldThreads(own_threads),
            "allocator": ImportHook(MEMORY_REPORT, f"{folder}/libc10_cuda.so", f"{folder}/libc10.so"),
            "ranges": ImportHook(RANGE_CONSTRUCTOR, f"{folder}/libtorch_cpu.so", f"{folder}/libtorch_cpu.so"),
        }
        parts |= {"driver": DriverHooks()} if arguments.watch else {}
    others = pin()
    for holder in parts["threads"].holders if parts else []:
        os.sched_setaffinity(holder.pid, others)

    # The threads make up for the time that they were held, so their CPU time is taken while they run freely.
    began, cpu = time.monotonic(), worker.cpu_seconds(own_threads)
    time_pairs(runner, {}, {}, arguments.seconds * FREE_SHARE)
    cpu = (worker.cpu_seconds(own_threads) - cpu) / (time.monotonic() - began)
    groups = {name: [name] for name in parts} if arguments.parts else {"all": list(parts)}
    groups |= {"nothing": [], PLANTED: [PLANTED]}
    pairs = time_pairs(runner, parts, groups, arguments.seconds)
    step = statistics.median(ms for _, pair in pairs for ms in pair)
    print(f"{step:.3f} ms a step, {len(pairs)} pairs; the threads take {cpu:.2%} of a core")
    for name, estimate in paired.effects(pairs, list(groups)).items():
        shares = (value * step / (arguments.unprofiled_ms or step) for value in estimate)
        print("  {} adds {:+.2%} ({:+.2%} to {:+.2%})".format(name, *shares))
    if "TIMES" in os.environ:
        with open(os.environ["TIMES"], "a") as times:
            for first, pair in pairs:
                print(json.dumps({"workload": arguments.model, "on first": first, "ms": pair}), file=times)
    for part in parts.values():
        part.turn(True)
    for holder in parts["threads"].holders if parts else []:
        holder.communicate()


if __name__ == "__main__":
    hold_thread(int(sys.argv[2])) if sys.argv[1] == "--hold" else main()
