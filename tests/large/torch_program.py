"""Programs with the real PyTorch, whose operators run on the CPU beside kernels on the simulated GPU.

Usage: torch_program.py NAME   Runs the function of that name.
"""

import collections
import ctypes
import importlib
import os
import sys
import threading
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../programs"))
gpu = importlib.import_module("sim_gpu")
gpu.prepare_for_pytorch()
if sys.argv[1] == "late":
    gpu.open_gpu()
torch = importlib.import_module("torch")
record = torch.profiler.record_function

torch.manual_seed(0)
torch.set_num_threads(1)


def train(steps=12, workers=0, pause=0.0):
    """Accumulates two or three batches for each step, with kernels that tell nothing."""
    gpu.open_gpu()
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    optimizer.register_step_post_hook(lambda *_: gpu.launch(100, "add"))
    counts = [2 + (step % 5 == 3) for step in range(steps)]
    batches = iter(torch.utils.data.DataLoader(torch.randn(sum(counts), 4), num_workers=workers))
    for count in counts:
        for _ in range(count):
            batch = next(batches)
            with gpu.nvtx_range("model"), record("forward"):
                loss = model(batch).square().sum()
                gpu.launch(500, "gemm")
                gpu.launch(200, "relu")
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        gpu.synchronize()
        time.sleep(pause)
    print(model.weight.tolist())


def forked():
    train(workers=2)


def callbacks():
    """Prints whether any callback is registered, inside a range and after it."""
    has_callbacks = ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so")["_ZN2at12hasCallbacksEv"]
    has_callbacks.restype = ctypes.c_bool
    gpu.open_gpu()
    with record("asks"):
        gpu.launch(100, "add")
        print(has_callbacks(), end=" ")
    print(has_callbacks())


def slow():
    train(steps=150, pause=0.02)


def late():
    while "gpu-profile-dl" in thread_names():
        time.sleep(0.01)
    train()


def thread_names():
    names = []
    for task in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{task}/comm") as name:
                names.append(name.read().strip())
        except OSError:
            pass
    return names


def awkward():
    with record("around cuInit"):
        gpu.open_gpu()
    for index in range(20):
        try:
            with record(f"fails {index}"):
                gpu.launch(100)
                raise ValueError
        except ValueError:
            pass
        passed = record("handed over")
        passed.__enter__()
        gpu.launch(100)
        thread = threading.Thread(target=passed.__exit__, args=(None, None, None))
        thread.start()
        thread.join()
    with record("<b>" + "long" * 1000):
        if os.fork() == 0:
            with record("in a child"):
                os._exit(0)
        os.wait()

    def busy():
        with record("until the end"):
            began.set()
            time.sleep(1000)

    began = threading.Event()
    threading.Thread(target=busy, daemon=True).start()
    began.wait()
    gpu.synchronize()
    with record("exits"):
        sys.exit(3)


def flood():
    gpu.open_gpu()
    enter, leave = torch.ops.profiler._record_function_enter_new.default, torch.ops.profiler._record_function_exit
    for step in range(10):
        with gpu.nvtx_range("outer"), record("rare"):
            gpu.launch(100)
            for index in range(20000):
                leave._RecordFunction(enter(f"item {step * 20000 + index}", None))
    gpu.synchronize()


def profiled():
    gpu.open_gpu()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        train()
    print(sorted(collections.Counter(event.name() for event in profile.profiler.kineto_results.events()).items()))


def distributed():
    gpu.open_gpu()
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    model.module.register_forward_hook(lambda *_: gpu.launch(100))
    for _ in range(5):
        model(torch.ones(4)).sum().backward()
    gpu.synchronize()
    torch.distributed.destroy_process_group()


def compiled():
    gpu.open_gpu()

    def marked(x):
        with record("inside"):
            return x.sin() + 1

    graphs = []
    traced = torch.compile(marked, backend=lambda graph, _: graphs.append(graph.code) or graph, fullgraph=True)
    scripted = torch.nn.Linear(2, 1)
    if hasattr(torch.jit, "trace"):
        scripted = torch.jit.trace(scripted, torch.ones(2))
    for _ in range(3):
        with record("call"):
            gpu.launch(100)
            print(traced(torch.ones(2)).tolist(), scripted(torch.ones(2)).tolist())
    gpu.synchronize()
    print(graphs)


def traced():
    """Writes t.json."""

    def tokenize():
        time.sleep(0.02)

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], with_stack=True) as profile:
        for _ in range(5):
            tokenize()
            torch.nn.Linear(4, 1)(torch.ones(4)).item()
    profile.export_chrome_trace("t.json")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
