"""A worker for torchrun. After a barrier and a mark, rank r launches 50 * (r + 1) kernels."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
values = torch.ones(1 << 24, device="cuda")
torch.cuda.synchronize()
dist.barrier()
torch.cuda.nvtx.mark("go")
for _ in range(50 * (dist.get_rank() + 1)):
    values.mul_(1.0001)
torch.cuda.synchronize()
dist.barrier()
dist.destroy_process_group()
