"""PyTorch programs with no annotations, in each of which one line on the host costs the GPU time.

Usage: causes.py NAME. The line that a report should name has a comment with the program, the reason, and words that
its text should have. score-causes checks that.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time

import numpy
import torch
from ordinary import RANK, RANKS, tokens, train_on, transformer
from torch import distributed
from torch.utils import data


def train(steps=60, before=lambda step: None, batches=None):
    model = transformer(2)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step, _ in zip(range(steps), batches or range(steps), strict=False):
        before(step)
        train_on(model, optimizer, tokens())


class Texts(data.Dataset):
    def __init__(self, size=1000):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        # planted: no_workers data-loader no workers
        # planted: few_workers data-loader more workers
        # planted: few_cpus data-loader --cpus-per-task
        return sum(hash(str(number)) % 7 for number in range(40_000))


class RemoteTexts(Texts):
    def __getitem__(self, index):
        # planted: blocked_workers data-loader otherwise blocked
        time.sleep(0.02)
        return index


def no_workers():
    train(batches=data.DataLoader(Texts(), 4))


def few_workers():
    train(batches=data.DataLoader(Texts(), 16, num_workers=2))


def few_cpus():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    train(batches=data.DataLoader(Texts(), 16, num_workers=8))


def blocked_workers():
    train(batches=data.DataLoader(RemoteTexts(), 4, num_workers=2))


def short_epochs():
    loader = data.DataLoader(range(4), num_workers=6)
    # planted: short_epochs data-loader persistent_workers
    train(batches=(batch for _ in range(99) for batch in loader))


def replay_buffer():
    kept = [{"reward": [number]} for number in range(1_500_000)]

    def remember(step):
        # planted: replay_buffer garbage-collection gc.freeze
        kept.extend([[step] for _ in range(40_000)])

    train(100, remember)


def prefetch_thread():
    batches = queue.Queue(2)

    def augment():
        while True:
            batches.put(numpy.sort(numpy.random.rand(3_000_000)))

    threading.Thread(target=augment, daemon=True).start()
    # planted: prefetch_thread lock augment
    train(before=lambda step: batches.get())


def background_encoder():
    def upload():
        while True:
            # planted: background_encoder gil GIL
            json.dumps([{"step": step, "loss": step / 3} for step in range(2000)])

    train(15, lambda step: step == 1 and threading.Thread(target=upload, daemon=True).start())


def synced_log():
    with open("log.bin", "wb", buffering=0) as log:

        def write(step):
            log.write(bytes(8_000_000))
            # planted: synced_log io log.bin
            os.fsync(log.fileno())

        train(before=write)
    os.remove("log.bin")


def polled_monitor():
    def monitor(step):
        if step % 10 == 9:
            # planted: polled_monitor subprocess another program
            subprocess.run(["sleep", "0.2"], capture_output=True, check=True)

    train(before=monitor)


def host_metric():
    scores = torch.randn(400_000, device="cuda")

    def percentiles(step):
        values = scores.cpu().numpy()
        # planted: host_metric code numpy
        return numpy.unique(values, return_inverse=True)

    train(before=percentiles)


def growing_history():
    history = []

    def plot(step):
        history.extend(range(3000))
        torch.cuda.synchronize()
        # planted: growing_history code json
        json.dumps(history)

    train(120, plot)


def timed_layers():
    model = transformer(8, 512)
    for layer in model.modules():
        # planted: timed_layers synchronisation waits for the GPU
        layer.register_forward_hook(lambda *_: torch.cuda.synchronize())
    with torch.no_grad():
        for _ in range(100):
            model(tokens(32, 512, 512)).argmax(2)


def checked_rows():
    weights = torch.randn(2048, 2048, device="cuda", requires_grad=True)
    optimizer = torch.optim.Adam([weights])
    for _ in range(100):
        values = torch.randn(16384, 2048, device="cuda") @ weights
        for rows in values.detach().chunk(200):
            # planted: checked_rows synchronisation synchronises
            assert not rows.isnan().any()
        values.sum().backward()
        optimizer.step()


def noisy_neighbours():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    # planted without a line: noisy_neighbours cpu-contention --cpus-per-task
    spinning = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(5)]
    train(100)
    for process in spinning:
        process.kill()


def late_at_barrier():
    distributed.init_process_group("gloo", rank=RANK, world_size=RANKS)

    def agree(step):
        torch.cuda.synchronize()
        if RANK == 1:
            # planted: late_at_barrier code Rank 1
            sorted(numpy.random.rand(200_000).tolist())
        distributed.barrier()

    train(40, agree)


def saving_on_one_rank():
    distributed.init_process_group("nccl", rank=RANK, world_size=RANKS)
    state, total = transformer(6).state_dict(), torch.ones(8, device="cuda")

    def save(step):
        if RANK == 0 and step % 10 == 9:
            # planted: saving_on_one_rank checkpoint Rank 0
            torch.save(state, "model.pt")
        distributed.all_reduce(total)

    train(50, save)
    distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
