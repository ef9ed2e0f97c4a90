"""Usage: sampled.py SCENE [NUMBER]   Programs on the simulated GPU, for the tests of the sampling thread."""

import gc
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time

import sim_gpu

# Long enough for several samples on a loaded machine.
MOMENT = 0.3


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def planted():
    return sum(range(200_000))  # the planted line


def other():
    return sum(range(300_000))


def plant(seconds):
    """Prints the percentage of its time that was spent in `planted`."""
    began, inside = time.perf_counter(), 0
    while time.perf_counter() < began + seconds:
        sim_gpu.launch(100)
        before = time.perf_counter()
        planted()
        inside += time.perf_counter() - before
        other()
        other()
    print(f"{100 * inside / (time.perf_counter() - began):.1f}")


def größe_測定():
    time.sleep(MOMENT)


def reads_pipe():
    reading, writing = os.pipe()
    threading.Timer(MOMENT, os.write, (writing, b"x")).start()
    os.read(reading, 1)


def opens_fifo():
    os.mkfifo("fifo")
    threading.Timer(MOMENT, os.open, ("fifo", os.O_WRONLY)).start()
    os.open("fifo", os.O_RDONLY)


def reads_socket():
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1])
        with socket.create_connection(server.getsockname(), timeout=60) as client:
            threading.Timer(MOMENT, server.accept()[0].send, (b"x",)).start()
            client.recv(1)


def takes_lock():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=MOMENT)


def awaits_child():
    subprocess.run(["sleep", str(MOMENT)], check=True)


def hogs():
    spin(2 * MOMENT)


def wants_gil():
    sys.setswitchinterval(0.1)
    hog = in_thread(hogs)
    while hog.is_alive():
        sim_gpu.launch(1)


def collects():
    junk = [[] for _ in range(300_000)]
    end = time.perf_counter() + MOMENT
    while junk and time.perf_counter() < end:
        gc.collect()


def recurses(depth):
    return recurses(depth - 1) if depth else time.sleep(MOMENT)


def states(_):
    for scene in größe_測定, reads_pipe, opens_fifo, reads_socket, takes_lock, awaits_child, wants_gil:
        sim_gpu.launch(1)
        scene()
    in_thread(collects).join()
    sim_gpu.launch(1)
    recurses(600)


def loads_batch():
    spin(60)


def idles():
    threading.Event().wait()


def workers(seconds):
    """Prints the pids of a forked, a spawned and an idle worker, and of a fork server's."""
    started = [
        multiprocessing.get_context(how).Process(target=work, daemon=True)
        for how, work in (("fork", loads_batch), ("spawn", loads_batch), ("fork", idles), ("forkserver", loads_batch))
    ]
    for worker in started:
        worker.start()
    print(*(worker.pid for worker in started), flush=True)
    end = time.perf_counter() + seconds
    while time.perf_counter() < end and not os.path.exists("enough"):
        sim_gpu.launch(1)
        threading.Event().wait(0.1)


def crowd(seconds):
    threading.stack_size(1 << 18)
    for _ in range(1000):
        in_thread(idles)
    plant(seconds)


def hangs(_):
    sim_gpu.launch(100, "last")
    sim_gpu.synchronize()
    idles()


if __name__ == "__main__":
    sim_gpu.open_gpu()
    globals()[sys.argv[1]](float(sys.argv[2]) if len(sys.argv) > 2 else 0)
