"""A training loop on the simulated GPU, whose host holds it up in the way that the argument names.

The line that a report should name follows a comment; see tests/gpu/score-causes.
"""

import gc
import socket
import subprocess
import sys
import threading
import time

import sim_gpu


def train(before, steps=12):
    sim_gpu.open_gpu()
    for step in range(steps):
        with sim_gpu.nvtx_range("step"):
            before(step)
            sim_gpu.launch(5000)
            sim_gpu.synchronize()


def compute():
    # planted: compute code runs code
    train(lambda step: sum(range(5_000_000)))


def stall():
    def pause(step):
        time.sleep(0.05)
        if step % 4 == 3:
            # planted: stall subprocess Every 4th step
            subprocess.run(["sleep", "0.6"], check=True)

    train(pause, 17)


def garbage():
    gc.disable()
    kept = [[number] for number in range(1_000_000)]
    # planted: garbage garbage-collection gc.freeze
    train(lambda step: gc.collect() + len(kept))


def gil():
    def report():
        while True:
            # planted: gil gil GIL
            sum(range(1_000_000))

    threading.Thread(target=report, daemon=True).start()
    train(lambda step: None)


def server():
    ours, theirs = socket.socketpair()

    def ask(step):
        threading.Timer(0.08, theirs.send, [b"x"]).start()
        # planted: server io socket
        ours.recv(1)

    train(ask)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
