"""Data-parallel training of a small network over NCCL, under srun or torchrun.

With --count FILE it runs inside torch.profiler, and writes the kernels that saw to FILE.RANK.
"""

import argparse
import collections
import contextlib
import json
import os
import pathlib
import signal
import time

import torch
import torch.distributed as dist
from torch.cuda import nvtx


def join_ranks():
    rank = int(os.environ.get("RANK", os.environ.get("SLURM_PROCID")))
    size = int(os.environ.get("WORLD_SIZE", os.environ.get("SLURM_NTASKS")))
    os.environ.setdefault("MASTER_ADDR", "n1")
    os.environ.setdefault("MASTER_PORT", "29500")
    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="eth0")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", rank=rank, world_size=size)
    return rank


def train(steps, sleep_ms, in_range):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.Linear(512, 10)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).cuda())
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(steps):
        with in_range(f"iteration{step}"):
            with in_range("load_batch"):
                time.sleep(sleep_ms / 1000)
                inputs = torch.randn(64, 256).cuda()
                labels = torch.randint(10, (64,)).cuda()
            with in_range("forward"):
                outputs = model(inputs)
            with in_range("loss"):
                loss = torch.nn.functional.cross_entropy(outputs, labels)
            with in_range("backward"):
                loss.backward()
            with in_range("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
            torch.cuda.synchronize()


def exchange_then_hang(rank):
    """Rank 0 ends in an all-reduce that rank 1 never joins, and both are killed."""
    sent, received = torch.ones(1 << 20, device="cuda"), torch.empty(1 << 20, device="cuda")
    group = dist.new_group([0, 1])
    dist.all_reduce(sent, group=group)
    (dist.recv if rank else dist.send)(sent, 1 - rank)
    pair = [dist.P2POp(dist.isend, sent, 1 - rank), dist.P2POp(dist.irecv, received, 1 - rank)]
    for request in dist.batch_isend_irecv(pair):
        request.wait()
    torch.cuda.synchronize()
    time.sleep(1)
    with nvtx.range("stuck"):
        if rank == 0:
            dist.all_reduce(sent, group=group)
        time.sleep(8)
        os.kill(os.getpid(), signal.SIGKILL)


def write_kernel_counts(profiler, path):
    trace = pathlib.Path(f"{path}.trace")
    profiler.export_chrome_trace(str(trace))
    events = json.loads(trace.read_text())["traceEvents"]
    counts = collections.Counter(event["name"] for event in events if event.get("cat") == "kernel")
    pathlib.Path(path).write_text(json.dumps(counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--count")
    parser.add_argument("--sleep-ms", type=int, default=0, help="in rank 1's data loading")
    parser.add_argument("--no-nvtx", action="store_true")
    parser.add_argument("--hang", action="store_true")
    arguments = parser.parse_args()
    rank = join_ranks()
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) if arguments.count else contextlib.nullcontext() as profiler:
        train(arguments.steps, arguments.sleep_ms * rank, contextlib.nullcontext if arguments.no_nvtx else nvtx.range)
    if arguments.hang:
        exchange_then_hang(rank)
    if arguments.count:
        write_kernel_counts(profiler, f"{arguments.count}.{rank}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
