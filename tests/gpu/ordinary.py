"""Ordinary PyTorch programs with no annotations, for checking the steps, phases and findings of their reports.

Usage: ordinary.py NAME. ordinary.tsv has what each one's report should say.
"""

import os
import random
import sys
import time

RANK = int(os.environ.get("SLURM_PROCID", 0))
RANKS = int(os.environ.get("SLURM_NTASKS", 1))
# Several ranks can share one GPU if NCCL takes them for different hosts.
os.environ.update(NCCL_HOSTID=f"rank{RANK}", NCCL_IB_DISABLE="1", NCCL_SOCKET_IFNAME="eth0", HF_HUB_OFFLINE="1")
os.environ.update(MASTER_ADDR="n1", MASTER_PORT="29511")

import torch  # noqa: E402
from torch import distributed, nn  # noqa: E402
from torch.nn import functional  # noqa: E402

random.seed(0)
torch.manual_seed(0)


def transformer(layers=3, width=1024):
    layer = nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True, dropout=0.0)
    return nn.TransformerEncoder(layer, layers).cuda().bfloat16()


def tokens(batch=16, length=1024, width=1024):
    return torch.randn(batch, length, width, device="cuda", dtype=torch.bfloat16)


def resnet():
    import torchvision

    return torchvision.models.resnet18(num_classes=10).cuda()


def images(batch=256):
    return torch.randn(batch, 3, 128, 128, device="cuda"), torch.randint(10, (batch,), device="cuda")


def train_on(model, optimizer, batch):
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


@torch.no_grad()
def evaluate(model, batches):
    model.eval()
    total = sum(model(tokens()).square().mean() for _ in range(batches))
    model.train()
    return total.item()


def accumulation():
    model = transformer()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(30):
        for _ in range(4):
            model(tokens()).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def own_optimizer():
    """Gradient accumulation, with an update whose kernels do not have an optimizer's names."""
    model = transformer()
    for _ in range(30):
        for _ in range(3):
            model(tokens()).square().mean().backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 1e-3 * weight.grad.sign()
                weight.grad = None


def evaluation_between():
    model = transformer()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(60):
        train_on(model, optimizer, tokens())
        if step % 20 == 19:
            evaluate(model, 150)


def evaluation_after():
    model = resnet()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(30):
        batch, labels = images()
        functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        for _ in range(300):
            batch, labels = images()
            (model(batch).argmax(1) == labels).sum().item()


def changing_shapes():
    model = transformer()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(80):
        train_on(model, optimizer, tokens(32, random.choice([256, 384, 512, 768, 1024, 2048])))


def rare_stall():
    model = transformer()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(150):
        train_on(model, optimizer, tokens())
        if step % 25 == 24:
            torch.cuda.synchronize()
            time.sleep(0.3)


def drift():
    model = transformer()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(120):
        train_on(model, optimizer, tokens())
        torch.cuda.synchronize()
        time.sleep(step * 1e-4)


def mixed_precision():
    model, scaler = resnet(), torch.amp.GradScaler()
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(60):
        batch, labels = images(1024)
        with torch.autocast("cuda", torch.float16):
            loss = functional.cross_entropy(model(batch), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        if step % 10 == 0:
            print(loss.item())


def two_optimizers():
    maker, judge = transformer(2), transformer(1)
    for_maker, for_judge = torch.optim.Adam(maker.parameters()), torch.optim.Adam(judge.parameters())
    for _ in range(50):
        made = maker(tokens())
        (judge(made.detach()).mean() - judge(tokens()).mean()).backward()
        for_judge.step()
        for_judge.zero_grad()
        (-judge(made).mean()).backward()
        for_maker.step()
        for_maker.zero_grad()


def graphed():
    model, batch = transformer(), tokens()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            train_on(model, optimizer, batch)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train_on(model, optimizer, batch)
    for _ in range(98):
        graph.replay()


@torch.no_grad()
def pageable_inference():
    model, batch = resnet().eval(), torch.randn(256, 3, 224, 224)
    for _ in range(50):
        model(batch.cuda()).argmax(1).cpu()


@torch.no_grad()
def small_kernels():
    cell, state = nn.GRUCell(64, 64).cuda(), torch.zeros(4, 64, device="cuda")
    for _ in range(200):
        for _ in range(50):
            state = cell(state, state).tanh()
        state = functional.layer_norm(state.softmax(1), (64,)).cumsum(1).sort().values.flip(1)


def solver():
    """Jacobi's method, which looks at its residual after every twentieth sweep."""
    grid = torch.rand(8192, 8192, device="cuda")
    for sweep in range(600):
        new = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
        if sweep % 20 == 19:
            (new - grid[1:-1, 1:-1]).norm().item()
        grid[1:-1, 1:-1] = new


def language_model():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(hidden_size=1024, intermediate_size=4096, num_hidden_layers=4, num_attention_heads=8)
    return LlamaForCausalLM(config).cuda().bfloat16()


@torch.no_grad()
def server():
    """Thirty requests of different lengths, which come at random times."""
    model = language_model().eval()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would compile for each new length
    for _ in range(30):
        time.sleep(0.02 + random.expovariate(1 / 0.15))
        prompt = torch.randint(32000, (8, random.choice([512, 1024, 1536]))).cuda()
        count = random.randint(5, 40)
        model.generate(prompt, max_new_tokens=count, min_new_tokens=count, pad_token_id=0)


def trainer_with_evaluation():
    from transformers import Trainer, TrainingArguments

    def texts(count):
        return [{"input_ids": ids, "labels": ids} for ids in torch.randint(32000, (count, 1024))]

    arguments = TrainingArguments(
        "trainer",
        max_steps=36,
        per_device_train_batch_size=16,
        gradient_accumulation_steps=2,
        eval_strategy="steps",
        eval_steps=12,
        prediction_loss_only=True,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    Trainer(language_model(), arguments, train_dataset=texts(2048), eval_dataset=texts(256)).train()


def evaluation_on_one_rank():
    distributed.init_process_group("nccl", rank=RANK, world_size=RANKS)
    model = nn.parallel.DistributedDataParallel(transformer(1))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(40):
        train_on(model, optimizer, tokens())
        if RANK == 0 and step % 10 == 4:
            evaluate(model.module, 200)
    torch.cuda.synchronize()
    distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
