"""These are ordinary training programs, each with one cause of lost time and the fix for it.

Run one as `fixes.py CASE`, or with its cause fixed as `fixes.py CASE fixed`. The GPU computes the same in
both. A run ends by printing STEP_MS and the mean time of its steps after the first five. `fixes.py --list`
prints each case and its number of ranks. The amounts of work are chosen for an H100 and 8 CPUs a rank.
"""

import bz2
import gc
import itertools
import multiprocessing
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

if sys.argv[1:] != ["--list"]:
    import numpy as np
    import torch
    import torch.distributed as dist
    from torch import nn
    from torch.nn.functional import cross_entropy
    from torch.nn.parallel import DistributedDataParallel
    from torch.utils.data import DataLoader

WARM_UP = 5
VOCABULARY = 4096
CASES = {}


def case(ranks=1):
    def register(program):
        CASES[program.__name__] = program, ranks
        return program

    return register


def steps(count):
    """Yields the numbers of the warm-up steps and of `count` more, and prints the mean time of the latter."""
    yield from range(WARM_UP)
    torch.cuda.synchronize()
    start = time.perf_counter()
    yield from range(WARM_UP, WARM_UP + count)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    if not dist.is_initialized() or dist.get_rank() == 0:
        print(f"STEP_MS {1000 * seconds / count:.3f}", flush=True)


def conv_net(width):
    layers, channels = [], 3
    for stage in (width, 2 * width, 4 * width):
        for _ in range(2):
            layers += [nn.Conv2d(channels, stage, 3, padding=1, bias=False), nn.BatchNorm2d(stage), nn.ReLU()]
            channels = stage
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)).cuda()


def resnet(depth, classes):
    import torchvision  # It is slow to import, and most cases do without it.

    return torchvision.models.get_model(f"resnet{depth}", num_classes=classes).cuda()


def transformer(stem, width, depth, classes):
    options = {"dropout": 0.0, "batch_first": True, "norm_first": True}
    blocks = [nn.TransformerEncoderLayer(width, width // 64, 4 * width, **options) for _ in range(depth)]
    return nn.Sequential(stem, *blocks, nn.LayerNorm(width), nn.Linear(width, classes)).cuda()


def language_model(width, depth, vocabulary=VOCABULARY):
    return transformer(nn.Embedding(vocabulary, width), width, depth, vocabulary)


def mlp(*widths):
    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.GELU()]
    return nn.Sequential(*layers[:-1]).cuda()


def integers(limit, *shape):
    return torch.randint(limit, shape, device="cuda")


def train_step(model, optimizer, inputs, targets, mixed=False):
    optimizer.zero_grad()
    with torch.autocast("cuda", dtype=torch.bfloat16, enabled=mixed):
        logits = model(inputs)
        loss = cross_entropy(logits.flatten(0, -2), targets.flatten())
    loss.backward()
    optimizer.step()
    return loss.detach(), logits.detach()


def tokenize(text, pieces):
    tokens = []
    for word in text.split():
        while word:
            end = len(word)
            while word[:end] not in pieces:
                end -= 1
            tokens.append(pieces[word[:end]])
            word = word[end:]
    return tokens


@case()
def preprocessing(fixed):
    """The loop tokenizes its text in Python, partly behind queued GPU work; the fix tokenizes it once."""
    letters = "abcdefghijklmnop"
    names = ["".join(piece) for size in (1, 2) for piece in itertools.product(letters, repeat=size)]
    pieces = {name: index for index, name in enumerate(names)}
    words = ["".join(random.choices(letters, k=12)) for _ in range(2000)]
    corpus = [[" ".join(random.choices(words, k=150)) for _ in range(64)] for _ in range(4)]

    def encode(texts):
        return torch.tensor([tokenize(text, pieces)[:256] for text in texts])

    encoded = [encode(texts) for texts in corpus] if fixed else None
    model = language_model(1024, 6)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for step in steps(100 if fixed else 50):
        index = step % len(corpus)
        tokens = (encoded[index] if fixed else encode(corpus[index])).cuda()
        train_step(model, optimizer, tokens, tokens.roll(-1, 1), mixed=True)


class Photos:
    def __init__(self):
        self.images = np.random.randint(256, size=(256, 3, 72, 72), dtype=np.uint8)

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        top, left = random.randrange(8), random.randrange(8)
        image = self.images[index % len(self.images), :, top : top + 64, left : left + 64] / 255
        image = image ** random.uniform(0.8, 1.2) + np.random.normal(0, 0.02, (64, 64))
        return (255 * image.clip(0, 1)).astype(np.uint8), index % 10


@case()
def no_workers(fixed):
    """The DataLoader augments images in the training process; the fix gives it four workers."""
    batches = iter(DataLoader(Photos(), batch_size=128, num_workers=4 if fixed else 0, pin_memory=True))
    model = conv_net(192)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    losses = []
    for _ in steps(90 if fixed else 40):
        images, labels = (tensor.cuda(non_blocking=True) for tensor in next(batches))
        loss, _ = train_step(model, optimizer, images / 255, labels)
        losses.append(loss.item())


class Speech:
    def __init__(self):
        self.clips = np.random.randn(32, 255 * 160 + 1024)
        self.window = np.hanning(1024)

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        clip = self.clips[index % len(self.clips)]
        frames = np.lib.stride_tricks.sliding_window_view(clip, 1024)[::160]
        features = np.empty((256, 32), dtype=np.float32)
        for start in range(0, 256, 8):
            power = np.abs(np.fft.rfft(frames[start : start + 8] * self.window)[:, :512]) ** 2
            features[start : start + 8] = np.log1p(power.reshape(8, 32, 16).mean(2))
        return features, (np.arange(256) + index) % 64


@case()
def few_workers(fixed):
    """Two workers cannot make spectrograms fast enough; with the fix's six, the GPU holds the step up."""
    batches = iter(DataLoader(Speech(), batch_size=48, num_workers=6 if fixed else 2, pin_memory=True))
    model = transformer(nn.Linear(32, 1024), 1024, 12, 64)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for _ in steps(84 if fixed else 48):
        features, phonemes = (tensor.cuda(non_blocking=True) for tensor in next(batches))
        train_step(model, optimizer, features, phonemes, mixed=True)


@case()
def checkpoint(fixed):
    """The model is saved every 5 steps; the fix saves it every 1000, which this run does not reach."""
    model = mlp(2048, 2048, 2048, 2048, 2048, 128)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    features, labels = torch.randn(10240, 2048, device="cuda"), integers(128, 10240)
    interval = 1000 if fixed else 5
    with tempfile.TemporaryDirectory() as folder:
        for step in steps(130 if fixed else 70):
            train_step(model, optimizer, features, labels)
            if (step + 1) % interval == 0:
                torch.save(model.state_dict(), os.path.join(folder, "latest.pt"))


@case()
def item(fixed):
    """A confusion matrix is filled with two .item() calls a sample; the fix reads each tensor once."""
    model = conv_net(128)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images, labels = torch.randn(768, 3, 32, 32, device="cuda"), integers(10, 768)
    confusion = [[0] * 10 for _ in range(10)]
    for _ in steps(110 if fixed else 65):
        _, logits = train_step(model, optimizer, images, labels)
        guesses = logits.argmax(1)
        if fixed:
            for label, guess in zip(labels.tolist(), guesses.tolist(), strict=True):
                confusion[label][guess] += 1
        else:
            for index in range(len(labels)):
                confusion[labels[index].item()][guesses[index].item()] += 1


def corrupt(documents):
    rows = []
    for document in documents:
        order = random.sample(range(len(document)), len(document))
        hidden = set(order[: len(document) // 7])
        rows.append([0 if place in hidden else token for place, token in enumerate(document)])
    return torch.tensor(rows)


@case()
def synchronize(fixed):
    """A timer's torch.cuda.synchronize() stops the host from working ahead of the GPU; the fix drops it."""
    model = language_model(768, 6)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    targets = integers(VOCABULARY, 256, 128)
    documents = targets.tolist()
    durations = []
    for _ in steps(75 if fixed else 50):
        start = time.perf_counter()
        tokens = corrupt(documents).pin_memory().cuda(non_blocking=True)
        train_step(model, optimizer, tokens, targets, mixed=True)
        if not fixed:
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)


@case()
def collect(fixed):
    """The loop calls gc.collect() every 4 steps to save memory; the fix leaves collection to Python."""
    model = transformer(nn.Linear(768, 768), 768, 12, 100)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    patches, labels = torch.randn(64, 196, 768, device="cuda"), integers(100, 64, 196)
    losses = []
    for step in steps(96 if fixed else 48):
        loss, _ = train_step(model, optimizer, patches, labels, mixed=True)
        losses.append(loss.item())
        if not fixed and (step + 1) % 4 == 0:
            gc.collect()


@case()
def empty_cache(fixed):
    """Each step ends with torch.cuda.empty_cache(), so the next must allocate anew; the fix drops it."""
    model = resnet(50, 100)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images, labels = torch.randn(48, 3, 224, 224, device="cuda"), integers(100, 48)
    for _ in steps(75 if fixed else 40):
        train_step(model, optimizer, images, labels)
        if not fixed:
            torch.cuda.empty_cache()


@case()
def launch_bound(fixed):
    """A deep, narrow transformer is bound by its launches; the fix replays the whole step as a CUDA graph."""
    model = language_model(320, 24)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True, capturable=True)
    batches = integers(VOCABULARY, 16, 48, 64)
    tokens = batches[0].clone()

    def update():
        optimizer.zero_grad()
        loss = cross_entropy(model(tokens).flatten(0, 1), tokens.roll(-1, 1).flatten())
        loss.backward()
        optimizer.step()

    if fixed:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                update()
        torch.cuda.current_stream().wait_stream(side)
        optimizer.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            update()
    for step in steps(115 if fixed else 60):
        tokens.copy_(batches[step % len(batches)])
        if fixed:
            graph.replay()
        else:
            update()


@case()
def pageable(fixed):
    """Each step copies 256 MiB of features from pageable memory; the fix pins that memory."""
    model = mlp(4096, 2048, 2048, 128)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    shards = [torch.randn(256, 4096).repeat(64, 1) for _ in range(2)]
    labels = integers(128, 16384)
    if fixed:
        shards = [shard.pin_memory() for shard in shards]
    for step in steps(110 if fixed else 65):
        features = shards[step % len(shards)].cuda(non_blocking=fixed)
        train_step(model, optimizer, features, labels)


def auc_interval(positives, negatives, resamples):
    areas = []
    for _ in range(resamples):
        highs = random.choices(positives, k=len(positives))
        lows = random.choices(negatives, k=len(negatives))
        wins = 0
        for high in highs:
            for low in lows:
                wins += high > low
        areas.append(wins / (len(highs) * len(lows)))
    areas.sort()
    return areas[resamples // 20], areas[-resamples // 20]


@case()
def gil(fixed):
    """A thread holds the GIL while it computes each step's metrics; the fix moves that work to processes."""
    pool = ProcessPoolExecutor(2, multiprocessing.get_context("fork")) if fixed else ThreadPoolExecutor(1)
    with pool:
        pool.submit(int).result()  # This starts the workers before CUDA is in use.
        model = resnet(18, 2)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
        images, labels = torch.randn(128, 3, 224, 224, device="cuda"), torch.arange(128, device="cuda") % 2
        intervals = []
        for _ in steps(105 if fixed else 55):
            _, logits = train_step(model, optimizer, images, labels)
            scores = logits[:, 1].tolist()
            intervals.append(pool.submit(auc_interval, scores[1::2], scores[::2], 200))


def post_metrics(step, loss):
    time.sleep(0.05)  # This stands for the round trip to a tracking server.
    return {"step": step, "loss": loss}


@case(ranks=2)
def ddp_logging(fixed):
    """Rank 0 sleeps for 50 ms in its logger at every step; the fix logs from background threads."""
    model = DistributedDataParallel(mlp(256, 768, 768, 768, 16))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    features, labels = torch.randn(65536, 256, device="cuda"), integers(16, 65536)
    with ThreadPoolExecutor(4) as pool:
        for step in steps(80 if fixed else 35):
            loss, _ = train_step(model, optimizer, features, labels)
            value = loss.item()
            if dist.get_rank() == 0:
                if fixed:
                    pool.submit(post_metrics, step, value)
                else:
                    post_metrics(step, value)


def edit_distance(guess, truth):
    above = list(range(len(truth) + 1))
    for line, guessed in enumerate(guess, 1):
        row = [line]
        for column, expected in enumerate(truth):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (guessed != expected)))
        above = row
    return above[-1]


@case(ranks=2)
def ddp_periodic(fixed):
    """Rank 1 scores its output in Python every 5 steps; the fix does so every 1000, after this run's end."""
    model = DistributedDataParallel(language_model(192, 3, vocabulary=1024))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens, targets = integers(1024, 64, 256), integers(1024, 64, 256)
    truths = targets[:6].tolist()
    interval = 1000 if fixed else 5
    losses, errors = [], []
    for step in steps(90 if fixed else 60):
        loss, logits = train_step(model, optimizer, tokens, targets)
        losses.append(loss.item())
        if dist.get_rank() == 1 and (step + 1) % interval == 0:
            guesses = logits[: len(truths)].argmax(2).tolist()
            errors.append(sum(map(edit_distance, guesses, truths)))


class Shard:
    def __init__(self, compressed):
        records = [image.tobytes() for image in np.random.randint(8, size=(64, 3, 48, 48), dtype=np.uint8)]
        self.records = [bz2.compress(record, 1) for record in records] if compressed else records
        self.compressed = compressed

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        record = self.records[index % len(self.records)]
        if self.compressed:
            record = bz2.decompress(record)
        return torch.frombuffer(bytearray(record), dtype=torch.uint8).view(3, 48, 48), index % 10


@case(ranks=2)
def ddp_loader(fixed):
    """Only rank 1's shard is compressed, and its DataLoader has no workers; the fix gives it four."""
    shard = Shard(compressed=dist.get_rank() == 1)
    batches = iter(DataLoader(shard, batch_size=224, num_workers=4 if fixed else 0, pin_memory=True))
    model = DistributedDataParallel(nn.Sequential(nn.Upsample(72), conv_net(64)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    losses = []
    for _ in steps(75 if fixed else 35):
        images, labels = (tensor.cuda(non_blocking=True) for tensor in next(batches))
        loss, _ = train_step(model, optimizer, images / 8, labels)
        losses.append(loss.item())


def join_job():
    rank = os.environ.setdefault("RANK", os.environ.get("SLURM_PROCID", "0"))
    if os.environ.setdefault("WORLD_SIZE", os.environ.get("SLURM_NTASKS", "1")) != "2":
        sys.exit("This case needs two ranks: start it with srun -N2.")
    os.environ.setdefault("MASTER_ADDR", "n1")
    os.environ.setdefault("MASTER_PORT", "29500")
    # NCCL lets ranks share a GPU only if it takes them to be on different hosts.
    os.environ["NCCL_HOSTID"] = f"rank{rank}"
    os.environ["NCCL_IB_DISABLE"] = "1"
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "eth0")
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))


def main(arguments):
    if arguments == ["--list"]:
        for name, (_, ranks) in CASES.items():
            print(name, ranks)
        return
    if not arguments or arguments[0] not in CASES or arguments[1:] not in ([], ["fixed"]):
        sys.exit("Usage: fixes.py CASE [fixed], or fixes.py --list")
    program, ranks = CASES[arguments[0]]
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if ranks > 1:
        join_job()
    program(fixed=arguments[1:] == ["fixed"])
    if ranks > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1:])
