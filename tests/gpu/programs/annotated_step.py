"""Training steps with a range for each step and, through emit_nvtx, for each operator. Prints the last loss.

With the argument "profiler", PyTorch's own profiler runs instead.
"""

import sys

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, device="cuda", dtype=torch.bfloat16)
optimizer = torch.optim.AdamW(layer.parameters())
batch = torch.randn(16, 512, 256, device="cuda", dtype=torch.bfloat16)

with torch.profiler.profile() if sys.argv[1:] == ["profiler"] else torch.autograd.profiler.emit_nvtx():
    for _ in range(2):
        with torch.cuda.nvtx.range("step"):
            optimizer.zero_grad()
            loss = layer(batch).float().square().mean()
            with torch.cuda.nvtx.range("backward"):
                loss.backward()
            optimizer.step()
print(loss.item())
