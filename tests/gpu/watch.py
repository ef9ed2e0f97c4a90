"""PyTorch programs for the watch, which have no annotations. Usage: watch.py CASE [SECONDS]"""

import itertools
import json
import os
import pathlib
import sys
import threading
import time

RANK, SIZE = int(os.environ.get("SLURM_PROCID", 0)), int(os.environ.get("SLURM_NTASKS", 1))
# NCCL lets ranks share a GPU only if it takes them for different hosts.
os.environ.update(NCCL_HOSTID=f"rank{RANK}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="eth0")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402

SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 10


def join():
    torch.cuda.set_device(0)
    if SIZE > 1:
        dist.init_process_group(
            "nccl", f"file://{os.getcwd()}/store{os.environ['SLURM_JOB_ID']}", rank=RANK, world_size=SIZE
        )


class Trainer:
    def __init__(self, layers=4, tokens=1024):
        join()
        layer = nn.TransformerEncoderLayer(1024, 8, 4096, batch_first=True, dropout=0.0)
        self.bare = nn.TransformerEncoder(layer, layers).cuda().bfloat16()
        self.model = nn.parallel.DistributedDataParallel(self.bare) if SIZE > 1 else self.bare
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)
        self.batch = torch.randn(16, tokens, 1024, device="cuda", dtype=torch.bfloat16)

    def step(self):
        loss = self.model(self.batch).square().mean()
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()


def steps_for(seconds):
    """As many on all ranks."""
    end = time.monotonic() + seconds
    for step in itertools.count(1):
        goes_on = torch.tensor(time.monotonic() < end, device="cuda", dtype=torch.int32)
        if SIZE > 1:
            dist.broadcast(goes_on, 0)
        if not goes_on.item():
            return
        yield step


def write_history(milliseconds):
    end = time.monotonic() + milliseconds / 1000
    while time.monotonic() < end:
        json.dumps(list(range(300)))


def slows():
    trainer = Trainer()
    for step in range(1, 451):
        if step >= 200:
            write_history(10)
        trainer.step()


def straggles():
    trainer = Trainer(1)
    for _ in steps_for(SECONDS):
        write_history(60 * RANK)
        trainer.step()


def healthy():
    """It evaluates and saves on one rank for longer than the test's hang-after."""
    trainer = Trainer(2)
    for step in steps_for(SECONDS):
        trainer.step()
        if step == 60 and RANK == 0:
            end = time.monotonic() + 4
            with torch.no_grad():
                while time.monotonic() < end:
                    trainer.bare(trainer.batch).sum().item()
        if step == 90 and RANK == 0:
            end = time.monotonic() + 4
            while time.monotonic() < end:
                torch.save(trainer.bare.state_dict(), "model.pt")
            pathlib.Path("model.pt").unlink()


def steady():
    trainer = Trainer()
    for _ in steps_for(SECONDS):
        trainer.step()


def leaks():
    trainer, kept = Trainer(1), []
    total = torch.cuda.mem_get_info()[1]
    for _ in range(400):
        trainer.step()
        kept.append(torch.empty(total // 1200, device="cuda", dtype=torch.uint8))
        time.sleep(0.01)


def replays():
    """The host runs far ahead, and waits for all that it has queued at the end."""
    join()
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)

    def work():
        for _ in range(8):
            product = matrix @ matrix
        if SIZE > 1:
            dist.all_reduce(product[0])

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        work()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        work()
    began = time.monotonic()
    for _ in range(10):
        graph.replay()
    torch.cuda.synchronize()
    count = torch.tensor(SECONDS / (time.monotonic() - began) * 10, device="cuda")
    if SIZE > 1:
        dist.broadcast(count, 0)
    began = time.monotonic()
    for _ in range(int(count)):
        graph.replay()
    queued = time.monotonic()
    torch.cuda.synchronize()
    print(f"{int(count)} replays in {time.monotonic() - began:.1f} s, queued after {queued - began:.1f} s")
    graph.reset()


def serves():
    torch.cuda.set_device(0)
    model, requests = nn.Linear(1024, 1024).cuda(), threading.Event()
    for _ in range(2):
        for _ in range(200):
            with torch.no_grad(), torch.cuda.nvtx.range("request"):
                model(torch.randn(8, 1024, device="cuda")).sum().item()
            time.sleep(0.005)
        requests.wait(SECONDS / 2)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
