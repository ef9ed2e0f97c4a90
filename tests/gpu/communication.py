"""NCCL's calls where it says least about them, on two or more ranks under srun.

graphs: two graphs of different sizes, captured at once and replayed among eager calls.
split: communicators that are split from the world's, which NCCL 2.28 does not describe.
threads: one rank makes every other call from a new thread.
"""

import datetime
import os
import random
import sys
import threading
import time

import torch
import torch.distributed as dist


def join_ranks():
    rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    os.environ.update(MASTER_ADDR="n1", MASTER_PORT="29500")
    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="eth0")
    torch.cuda.set_device(0)
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group("nccl", rank=rank, world_size=size, device_id=torch.device("cuda:0"), timeout=timeout)
    return rank


def of_bytes(size):
    return torch.zeros(size // 4, device="cuda")


def graphs(rank):
    eager, small, large, largest = (of_bytes(1 << power) for power in (10, 14, 18, 20))
    for tensor in (eager, small, large, largest):
        dist.all_reduce(tensor)
    torch.cuda.synchronize()
    one, two = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(one, capture_error_mode="thread_local"):
        dist.all_reduce(small.mul_(2))
    with torch.cuda.graph(two, capture_error_mode="thread_local"):
        dist.all_reduce(largest.mul_(2))
        dist.all_reduce(large.mul_(2))
    order = random.Random(1)
    for step in range(60):
        with torch.cuda.nvtx.range(f"step{step}"):
            # Rank 1 is late for the graph's first all-reduce.
            time.sleep(0.02 * rank)
            for graph in order.sample([one, two], 2):
                graph.replay()
            dist.all_reduce(eager)
            torch.cuda.synchronize()


def split(rank):
    pair = dist.new_group([0, 1])
    alone = [dist.new_group([member]) for member in range(2)][rank]
    summed, sent, own = of_bytes(1 << 20), of_bytes(1 << 16), of_bytes(1 << 24)
    for _ in range(10):
        dist.all_reduce(own, group=alone)
        dist.all_reduce(summed, group=pair)
        message = dist.P2POp(dist.irecv if rank else dist.isend, sent, 1 - rank, pair)
        for request in dist.batch_isend_irecv([message]):
            request.wait()
        torch.cuda.synchronize()


def threads(rank):
    tensor = of_bytes(1 << 20)
    for step in range(10):
        if rank == 0 and step % 2 == 0:
            thread = threading.Thread(target=dist.all_reduce, args=(tensor,))
            thread.start()
            thread.join()
        else:
            dist.all_reduce(tensor)
        torch.cuda.synchronize()


if __name__ == "__main__":
    {"graphs": graphs, "split": split, "threads": threads}[sys.argv[1]](join_ranks())
    # A communicator's end would describe it, and waits for its graphs.
    time.sleep(0.5)
    os._exit(0)
