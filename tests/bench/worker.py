"""Runs workloads when turns.py says so, and answers with their times.

Usage: worker.py SOCKET NAME [torch-profiler]
       worker.py --alone WORKLOAD STEPS    prints the nanoseconds of CPU that the recording thread took
"""

import contextlib
import ctypes
import gc
import os
import pathlib
import sys
import time
from multiprocessing.connection import Client

import torch
from torch import nn
from torch.cuda import nvtx

sys.path.append(str(pathlib.Path(__file__).parents[1] / "gpu"))
from resnet import resnet18  # noqa: E402


def training(model, inputs, labels):
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        with nvtx.range("iteration"):
            with nvtx.range("forward"):
                loss = nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels)
            with nvtx.range("backward"):
                loss.backward()
            with nvtx.range("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
            torch.cuda.synchronize()

    return step


def resnet(wrap=lambda model: model):
    with torch.device("cuda"):
        parts = resnet18(), torch.randn(64, 3, 224, 224), torch.randint(1000, (64,))
    return training(wrap(parts[0]), *parts[1:])


def transformer(width, tokens, dtype):
    with torch.device("cuda"):
        layers = [
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True, dtype=dtype) for _ in range(12)
        ]
        inputs, labels = torch.randn(8, tokens, width, dtype=dtype), torch.randint(width, (8 * tokens,))
    return training(nn.Sequential(*layers), inputs, labels)


def ddp(store, rank):
    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)
    return resnet(nn.parallel.DistributedDataParallel)


def loop(name, count):
    function = getattr(ctypes.CDLL("./loops.so"), name)
    return lambda: function(count)


def seconds_a_step(step, steps, profiled):
    with torch.profiler.profile() if profiled else contextlib.nullcontext():
        step()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        return (time.perf_counter() - start) / steps


MAKERS = {
    "resnet": resnet,
    "small-transformer": lambda: transformer(256, 64, torch.float32),
    "large-transformer": lambda: transformer(2048, 2048, torch.bfloat16),
    "ddp": ddp,
    "loop": loop,
}


def recording_threads_ns():
    threads = pathlib.Path("/proc/self/task").iterdir()
    own = [thread for thread in threads if (thread / "comm").read_text() == "gpu-profile\n"]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in own)


def run_alone(workload, steps):
    step = MAKERS[workload]()
    before = recording_threads_ns()
    seconds_a_step(step, int(steps), False)
    print(recording_threads_ns() - before)


def main():
    if sys.argv[1] == "--alone":
        return run_alone(*sys.argv[2:])
    driver, step = Client(sys.argv[1]), None
    driver.send((sys.argv[2], os.getpid()))
    while order := driver.recv():
        answer = None
        if order[0] == "prepare":
            step = MAKERS[order[1]](*order[2:])
            step()
        elif order[0] == "time":
            answer = seconds_a_step(step, order[1], "torch-profiler" in sys.argv[3:])
        else:
            step = None
            gc.collect()
            torch.cuda.empty_cache()
        driver.send(answer)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
