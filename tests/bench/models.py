"""The workloads of worker.py that use PyTorch. Each function returns one that launches a step."""

import contextlib
import copy
import itertools
import os
import pathlib
import sys

import torch
import torch._dynamo  # The first optimizer would import it, when the processes no longer run at once.
from torch import nn
from torch.cuda import nvtx

sys.path.append(str(pathlib.Path(__file__).parents[1] / "gpu"))
from resnet import resnet18  # noqa: E402

LONGEST_TEXT = 512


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


def transformer(width, tokens, dtype, depth=12, wrap=lambda layer: layer):
    with torch.device("cuda"):
        layers = [
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True, dtype=dtype)
            for _ in range(depth)
        ]
        inputs, labels = torch.randn(8, tokens, width, dtype=dtype), torch.randint(width, (8 * tokens,))
    return training(nn.Sequential(*map(wrap, layers)), inputs, labels)


def small_transformer():
    return transformer(256, 64, torch.float32)


def compiled_transformer():
    # Layer by layer, so that it compiles only once.
    return transformer(256, 64, torch.float32, wrap=torch.compile)


def one_layer():
    return transformer(256, 64, torch.float32, depth=1)


def large_transformer():
    return transformer(2048, 2048, torch.bfloat16)


def llama(depth=32):
    """It has the shape of Llama 3.1 8B. Its layers share their weights, so that many processes fit on the GPU."""
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=1,
        num_key_value_heads=8,
        vocab_size=128256,
        tie_word_embeddings=True,
    )
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    layers = model.model.layers
    for index in range(1, depth):
        shared = {id(each): each for each in (*layers[0].parameters(), model.config)}
        layers.append(copy.deepcopy(layers[0], shared))
        layers[index].self_attn.layer_idx = index
    model.config.num_hidden_layers = depth
    return model, transformers.StaticCache(model.config, max_cache_len=LONGEST_TEXT)


@torch.no_grad()
def decoding(tokens=1):
    """A graph makes the next token of one text. A step replays it that many times before it waits for the GPU."""
    model, cache = llama()
    token = torch.ones(1, 1, dtype=torch.long, device="cuda")

    def decode():
        token.copy_(model(token, past_key_values=cache).logits.argmax(-1))

    decode()
    graph, lengths = torch.cuda.CUDAGraph(), itertools.cycle(range(1, LONGEST_TEXT))
    with torch.cuda.graph(graph):
        decode()

    def launch(_with_ranges):
        for _ in range(tokens):
            if next(lengths) == LONGEST_TEXT - 1:
                cache.reset()
            graph.replay()

    # The graph uses the memory of the model.
    launch.captured = decode
    return launch


def ddp(store, rank):
    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)
    return resnet(nn.parallel.DistributedDataParallel)
