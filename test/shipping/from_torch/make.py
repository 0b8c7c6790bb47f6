"""Writes the other files of this folder. It needs PyTorch and safetensors."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn


class Net(nn.Module):
    """As job.conf."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(2, 3, (3, 2), padding=1)
        self.bn1 = nn.BatchNorm2d(3)
        self.head = nn.Sequential(nn.Linear(18, 5), nn.Tanh(), nn.Linear(5, 3))

    def forward(self, x):
        x = nn.functional.max_pool2d(torch.relu(self.bn1(self.conv1(x))), 2)
        return self.head(x.flatten(1))


def write_rows(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows.numpy()))


def main():
    folder = Path(__file__).parent
    torch.manual_seed(1)
    net = Net()
    # Training moves batch norm's arrays from where they start.
    images, labels = torch.randn(12, 2, 4, 5) * 2 + 1, torch.arange(12) % 3
    optimizer = torch.optim.SGD(net.parameters(), lr=0.2)
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(images), labels).backward()
        optimizer.step()
    save_file(net.state_dict(), folder / "weights.safetensors")

    samples = torch.randint(-3, 6, (5, 2, 4, 5))
    write_rows(folder / "samples.csv", samples.flatten(1))
    with torch.no_grad():
        write_rows(folder / "outputs.csv", net.eval()(samples.float()).softmax(1))


if __name__ == "__main__":
    main()
