"""Trains one transformer block for three steps, with NVTX ranges around the last one and its parts.

With --fused, attention and the optimizer each use PyTorch's fused kernels.
"""

import sys

import torch
from torch import Tensor, nn
from torch.cuda import nvtx

BATCH, LENGTH, WIDTH, HEADS = 8, 1024, 1024, 16
FUSED = "--fused" in sys.argv


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if FUSED:
        return nn.functional.scaled_dot_product_attention(query, key, value)
    scores = query @ key.transpose(-2, -1) / query.size(-1) ** 0.5
    return scores.softmax(-1) @ value


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.feed_forward = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(x).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        x = x + attention(*heads).transpose(1, 2).flatten(2)
        return x + self.feed_forward(x)


def step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: Tensor) -> float:
    optimizer.zero_grad()
    with nvtx.range("forward"):
        loss = model(batch).square().mean()
    with nvtx.range("backward"):
        loss.backward()
    with nvtx.range("optimizer"):
        optimizer.step()
    return loss.item()


def main() -> None:
    torch.manual_seed(0)
    model = Block().to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), fused=FUSED or None)
    batch = torch.randn(BATCH, LENGTH, WIDTH, device="cuda", dtype=torch.bfloat16)
    for _ in range(2):
        step(model, optimizer, batch)
    with torch.autograd.profiler.emit_nvtx(), nvtx.range("step"):
        print(f"loss {step(model, optimizer, batch):.3f}")


if __name__ == "__main__":
    main()
