"""A training loop on the simulated GPU that changes when the test says so. Usage: watched.py

It slows down while the file `slow` exists, serves no requests while `idle` does, and ends with `end`.
"""

import os
import threading
import time

import sim_gpu


def clean_batch():
    time.sleep(0.05)


def main():
    sim_gpu.open_gpu()
    while not os.path.exists("end"):
        with sim_gpu.nvtx_range("step"):
            if os.path.exists("slow"):
                clean_batch()
            sim_gpu.launch(10_000)
            sim_gpu.synchronize()
        while os.path.exists("idle"):
            threading.Event().wait(0.3)


main()
