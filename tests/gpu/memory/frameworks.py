"""Small, deterministic programs on the frameworks that people profile. Each prints a digest of its result."""

import hashlib
import multiprocessing
import os
import sys


def digest(*tensors):
    print(hashlib.sha256(b"".join(t.detach().float().cpu().numpy().tobytes() for t in tensors)).hexdigest())


def matmul():
    import torch

    torch.manual_seed(0)
    a, b = (torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    digest(a @ b)


def wide_matmul():
    import torch

    torch.manual_seed(0)
    a = torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16)
    digest((a @ a.T).sum(0))


def training():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    like = {"device": "cuda", "dtype": torch.bfloat16}
    convolution = torch.nn.Conv2d(64, 256, 3, padding=1, **like).to(memory_format=torch.channels_last)
    encoder = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, **like)
    head = torch.nn.Linear(256, 256, device="cuda")
    parameters = [*convolution.parameters(), *encoder.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters)
    images = torch.randn(8, 64, 16, 16, **like).to(memory_format=torch.channels_last)
    for _ in range(2):
        optimizer.zero_grad()
        head(encoder(convolution(images).flatten(2).transpose(1, 2)).float()).softmax(-1).square().sum().backward()
        optimizer.step()
    digest(*parameters)


def fill():
    import torch

    digest(torch.ones(1000, device="cuda"))


def child():
    process = multiprocessing.get_context("spawn").Process(target=fill)
    process.start()
    process.join()
    fill()


def profiled():
    import torch

    fill()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        fill()
    fill()


def triton():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def pick(source, target, count, stride: tl.constexpr):
        index = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(target + index, tl.load(source + index * stride, index < count), index < count)

    source, target = torch.arange(8000.0).cuda(), torch.empty(1000, device="cuda")
    for stride in (1, 8):
        pick[(8,)](source, target, 1000, stride)
        digest(target)


def jax():
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_deterministic_ops=true"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    step = jax.jit(lambda x: jax.nn.softmax(jax.numpy.tanh(x @ x.T), axis=0) @ x + x)
    x = jax.random.normal(jax.random.key(0), (1024, 1024))
    for _ in range(3):
        x = step(x)
    print(hashlib.sha256(x.tobytes()).hexdigest())


def cupy():
    import cupy

    doubled = cupy.ElementwiseKernel("float32 x", "float32 y", "y = 2 * x", "doubled")
    print(doubled(cupy.arange(1000, dtype=cupy.float32)).sum())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
