"""One training step of a small transformer. Prints the first step's time, the best later one's, and a checksum."""

import sys
import time

import torch


def main(steps: int) -> None:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 6)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(16, 512, 1024, device="cuda", dtype=torch.bfloat16)

    times: list[float] = []
    losses: list[float] = []
    for _ in range(steps):
        torch.cuda.synchronize()
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
        losses.append(loss.item())
    print(f"pytorch-first {times[0]:.3f} {losses[0]!r}")
    print(f"pytorch {min(times[1:]):.3f} {losses[0]!r}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
