"""ResNet-18 on random images, with ranges for the parts of a step."""

import argparse

import torch
from torch import nn
from torch.cuda import nvtx


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        first = normalised(inputs, outputs, 3, stride)
        self.body = nn.Sequential(first, nn.ReLU(inplace=True), normalised(outputs, outputs, 3, 1))
        self.shortcut = nn.Identity() if stride == 1 else normalised(inputs, outputs, 1, stride)

    def forward(self, images):
        return torch.relu(self.body(images) + self.shortcut(images))


def normalised(inputs, outputs, size, stride):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


def resnet18():
    layers = [normalised(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in (64, 64), (64, 128), (128, 256), (256, 512):
        layers += [Block(inputs, outputs, outputs // inputs), Block(outputs, outputs, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--windows", type=int, help="every this many steps, cudaProfilerStart at 10 and Stop at 20")
    arguments = parser.parse_args()
    model = resnet18().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    images = torch.randn(64, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (64,), device="cuda")
    for step in range(arguments.steps):
        if arguments.windows and step % arguments.windows == 10:
            torch.cuda.profiler.start()
        if arguments.windows and step % arguments.windows == 20:
            torch.cuda.profiler.stop()
        with nvtx.range(f"iteration{step}"):
            with nvtx.range("forward"):
                outputs = model(images)
            with nvtx.range("loss"):
                loss = nn.functional.cross_entropy(outputs, labels)
            with nvtx.range("backward"):
                loss.backward()
            with nvtx.range("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
            torch.cuda.synchronize()


if __name__ == "__main__":
    main()
