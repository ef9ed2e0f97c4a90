"""Workers on the simulated GPU, for the launchers that start Python functions.

Rank R runs 10 + R kernels, so a report shows whether it has each worker under its true rank.
"""

import ctypes
import os
import sys


def work(rank, local_rank):
    folder = os.path.join(os.path.dirname(os.path.realpath(sys.argv[2])), "../lib")
    ctypes.CDLL(f"{folder}/libcupti.so.13")
    ctypes.CDLL(f"{folder}/libcuda.so.1").sim_run_kernels(local_rank, 10 + rank)


def from_environment():
    work(int(os.environ["RANK"]), int(os.environ["LOCAL_RANK"]))


def fail_once():
    from_environment()
    sys.exit(os.environ["TORCHELASTIC_RESTART_COUNT"] == "0")


def spawned(index, barrier):
    work(index, index)
    barrier.wait()


def start_processes(method):
    import torch.multiprocessing as mp

    mp.start_processes(spawned, (mp.get_context(method).Barrier(2),), nprocs=2, start_method=method)


def lightning():
    import lightning as pl
    import torch

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            work(self.global_rank, self.local_rank)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = pl.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_steps=1, barebones=True)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 1), num_workers=1))


MODES = {
    "environment": from_environment,
    "fail-once": fail_once,
    "spawn": lambda: start_processes("spawn"),
    "fork": lambda: start_processes("fork"),
    "lightning": lightning,
}

if __name__ == "__main__":
    # Usage: worker.py MODE PATH-OF-SIM-TRAIN. DeepSpeed puts --local_rank before those.
    sys.argv = [word for word in sys.argv if not word.startswith("--local_rank")]
    MODES[sys.argv[1]]()
