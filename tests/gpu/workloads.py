"""Small programs for a real GPU. Usage: workloads.py NAME. Each prints what it saw as JSON."""

import glob
import gzip
import json
import multiprocessing
import sys
import tempfile
import time


def add_ones(count):
    import torch

    values = torch.empty(1024, device="cuda")
    for _ in range(count):
        values.add_(1)


def forked():
    """A worker that launches 500 kernels and ends in os._exit, as all forked workers do."""
    worker = multiprocessing.get_context("fork").Process(target=add_ones, args=(500,))
    worker.start()
    worker.join()
    return worker.exitcode


def profiled_cycles():
    """Cycles of torch.profiler, with a schedule and without. A step has 100 small kernels and a long one."""
    import torch
    from torch.profiler import ProfilerActivity, profile, schedule

    cycles = []

    def step():
        add_ones(100)
        torch.cuda._sleep(20_000_000)
        torch.cuda.synchronize()

    def note(profiler):
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            profiler.export_chrome_trace(file.name)
            with open(file.name) as trace:
                events = json.load(trace)["traceEvents"]
        kernels = [event for event in events if event.get("cat") == "kernel"]
        launches = {e["args"]["correlation"]: e["ts"] for e in events if e.get("name") == "cudaLaunchKernel"}
        delays = [kernel["ts"] - launches[kernel["args"]["correlation"]] for kernel in kernels]
        linked = sum("External id" in kernel["args"] for kernel in kernels)
        longest = max(kernel["dur"] for kernel in kernels)
        cycles.append({"kernels": len(kernels), "linked": linked, "longest_us": longest, "least_delay_us": min(delays)})

    step()
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    with profile(activities=activities, schedule=schedule(wait=1, warmup=1, active=2), on_trace_ready=note) as profiler:
        for _ in range(12):
            step()
            profiler.step()
    for _ in range(2):
        # With TEARDOWN_CUPTI, PyTorch detaches CUPTI in the next CUDA call, which must be in no cycle.
        time.sleep(0.1)
        step()
        with profile(activities=activities) as profiler:
            step()
        note(profiler)
    # Else its thread for that waits for ever at exit.
    time.sleep(0.1)
    torch.cuda.synchronize()
    return cycles


def marked():
    """20 steps of plain SGD with a record_function around the backward pass, the last 10 under emit_nvtx."""
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, foreach=False)
    inputs = torch.ones(8, 64, device="cuda")

    def train():
        for _ in range(10):
            loss = model(inputs).square().sum()
            with torch.profiler.record_function("backward"):
                loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    train()
    with torch.autograd.profiler.emit_nvtx():
        train()
    torch.cuda.synchronize()


def jax_profiled():
    """50 calls of one function inside JAX's profiler, and 50 on either side."""
    import jax

    function = jax.jit(lambda values: values * 2 + 1)
    values = jax.numpy.ones(1024)

    def run():
        for _ in range(50):
            function(values).block_until_ready()

    run()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            run()
        with gzip.open(glob.glob(f"{folder}/**/perfetto_trace.json.gz", recursive=True)[0]) as trace:
            events = json.load(trace)["traceEvents"]
    run()
    return sum("kernel_details" in event.get("args", {}) for event in events)


if __name__ == "__main__":
    workloads = {"forked": forked, "cycles": profiled_cycles, "marked": marked, "jax": jax_profiled}
    print(json.dumps(workloads[sys.argv[1]]()))
