"""The workloads of worker.py that use PyTorch. Each function returns one that launches a training step."""

import contextlib
import os
import pathlib
import sys

import torch
from torch import nn
from torch.cuda import nvtx

sys.path.append(str(pathlib.Path(__file__).parents[1] / "gpu"))
from resnet import resnet18  # noqa: E402


def training(model, inputs, labels):
    optimizer = torch.optim.Adam(model.parameters())

    def launch(with_ranges):
        part = nvtx.range if with_ranges else contextlib.nullcontext
        with part("iteration"):
            with part("forward"):
                loss = nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels)
            with part("backward"):
                loss.backward()
            with part("optimizer"):
                optimizer.step()
                optimizer.zero_grad()

    return launch


def resnet(wrap=lambda model: model):
    with torch.device("cuda"):
        parts = resnet18(), torch.randn(64, 3, 224, 224), torch.randint(1000, (64,))
    return training(wrap(parts[0]), *parts[1:])


def transformer(width, tokens, dtype, depth=12):
    with torch.device("cuda"):
        layers = [
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True, dtype=dtype)
            for _ in range(depth)
        ]
        inputs, labels = torch.randn(8, tokens, width, dtype=dtype), torch.randint(width, (8 * tokens,))
    return training(nn.Sequential(*layers), inputs, labels)


def small_transformer():
    return transformer(256, 64, torch.float32)


def one_layer():
    return transformer(256, 64, torch.float32, depth=1)


def large_transformer():
    return transformer(2048, 2048, torch.bfloat16)


def ddp(store, rank):
    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)
    return resnet(nn.parallel.DistributedDataParallel)
