"""Training that hangs after its 13th step, and then makes the file 'stuck'. Its host runs ahead of the GPU.

absent: rank 1 waits for a lock, and rank 0 goes on until its launch queue is full
differ: rank 0 calls all_reduce and rank 1 broadcast, and both then copy a result to the host
alone:  the only process waits for a lock
"""

import pathlib
import sys
import threading

import torch
import torch.distributed as dist
from ddp import join_ranks
from torch.cuda import nvtx


def wait_for_lock():
    with nvtx.range("lock"):
        threading.Event().wait()


def main(how):
    rank = 0 if how == "alone" else join_ranks()
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()
    if how != "alone":
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    values = torch.ones(1 << 22, device="cuda")
    if how == "differ":
        # A kernel's first launch loads it, and would wait for the GPU.
        dist.broadcast(values, 0)
        values.sum().item()
    for step in range(1000):
        with nvtx.range(f"step{step}"):
            model(torch.randn(4096, 1024, device="cuda")).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        if step != 12:
            continue
        pathlib.Path("stuck").touch()
        if how == "differ":
            dist.broadcast(values, 0) if rank else dist.all_reduce(values)
            values.cpu()
        if how != "absent" or rank == 1:
            wait_for_lock()


if __name__ == "__main__":
    main(sys.argv[1])
