"""Small PyTorch jobs of each kind of parallelism, whose ranks share one GPU. Usage: layouts.py KIND"""

import contextlib
import sys

import torch
import torch.distributed as dist
from ddp import join_ranks
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.nn.functional import all_to_all_single
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

WIDTH = 512
STEPS = 12
MICRO_BATCHES = 4


def blocks():
    def block():
        return nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))

    torch.manual_seed(0)
    return nn.Sequential(block(), block(), block()).cuda()


def batch():
    return torch.randn(256, WIDTH, device="cuda")


def train(model, step=None):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        if step:
            step()
        else:
            model(batch()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def split_layers(model, mesh):
    for block in model:
        parallelize_module(block, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    return model


def shard(model, mesh=None):
    for block in model:
        fully_shard(block, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def accumulate(skips):
    model = nn.parallel.DistributedDataParallel(blocks(), bucket_cap_mb=2)

    def step():
        for index in range(MICRO_BATCHES):
            with model.no_sync() if skips and index + 1 < MICRO_BATCHES else contextlib.nullcontext():
                model(batch()).square().mean().backward()

    train(model, step)


def pipeline():
    model, rank = blocks(), dist.get_rank()
    stage = PipelineStage(model, rank, 2, torch.device("cuda"))
    schedule = Schedule1F1B(stage, MICRO_BATCHES, loss_fn=nn.functional.mse_loss)
    train(model, lambda: schedule.step(target=batch()) if rank else schedule.step(batch()))


def experts():
    model = blocks()

    def exchange(tokens):
        return all_to_all_single(torch.empty_like(tokens), tokens.contiguous())

    def step():
        tokens = model[0](batch())
        for expert in model[1:]:
            tokens = model[0](exchange(expert(exchange(tokens))))
        tokens.square().mean().backward()

    train(model, step)


def mixed():
    mesh = init_device_mesh("cuda", (2, 2), mesh_dim_names=("data", "tensor"))
    train(shard(split_layers(blocks(), mesh["tensor"]), mesh["data"]))


KINDS = {
    "always_sync": lambda: accumulate(False),
    "no_sync": lambda: accumulate(True),
    "fsdp": lambda: train(shard(blocks())),
    "tensor": lambda: train(split_layers(blocks(), init_device_mesh("cuda", (2,)))),
    "pipeline": pipeline,
    "experts": experts,
    "mixed": mixed,
}

if __name__ == "__main__":
    join_ranks()
    KINDS[sys.argv[1]]()
    dist.destroy_process_group()
