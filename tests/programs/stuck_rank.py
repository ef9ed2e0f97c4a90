#!/usr/bin/env python3
"""Usage: stuck_rank.py WHAT...

Takes 12 steps on the simulated GPU, makes the file ready-RANK, and then does the WHAT of its rank for ever. The last
WHAT is also that of all further ranks. The rank is $RANK, or else Slurm's task number.
The last of $WORLD_SIZE ranks to be ready also makes the file 'stuck'.

lock  takes a lock twice      pipe  reads from a pipe that nobody writes to
spin  runs a loop of Python   wait  waits for a collective that never ends
work  goes on with its steps
"""

import os
import pathlib
import sys
import threading
import time

import sim_gpu


def step():
    with sim_gpu.nvtx_range("step"):
        sim_gpu.launch(2000)
        sim_gpu.synchronize()
        time.sleep(0.01)


def upload_metrics():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # the second time


def read_shard():
    reader, _writer = os.pipe()
    os.read(reader, 1)


def poll_flag():
    count = 0
    while True:
        count += 1
        count %= 1000


def reduce_gradients():
    sim_gpu.launch(600e6, "ncclDevKernel_AllReduce_Sum_f32_RING_LL")
    sim_gpu.synchronize()


def train():
    while True:
        step()


def heartbeat():
    threading.Event().wait()


def main(whats):
    rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
    threading.Thread(target=heartbeat, daemon=True).start()
    sim_gpu.open_gpu()
    for _ in range(12):
        step()
    pathlib.Path(f"ready-{rank}").touch()
    if len(list(pathlib.Path().glob("ready-*"))) == int(os.environ.get("WORLD_SIZE", 0)):
        pathlib.Path("stuck").touch()
    actions = {"lock": upload_metrics, "pipe": read_shard, "spin": poll_flag, "wait": reduce_gradients, "work": train}
    actions[whats[min(rank, len(whats) - 1)]]()


if __name__ == "__main__":
    main(sys.argv[1:])
