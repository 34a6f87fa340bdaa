"""Runs many of PyTorch's operators, and through them cuBLAS, cuDNN, cuFFT, cuSOLVER, cuSPARSE, CUB and CUTLASS.

Usage: libraries.py FAMILY. Prints each operator's name with a digest of its result.
"""

import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
import torch
from torch import fft, linalg, nn
from torch.nn import functional

HALVES, FLOATS, COMPLEXES = (torch.float16, torch.bfloat16), (torch.float32, torch.float64), (torch.complex64, torch.complex128)


def random(dtype, *shape):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def with_gradients(function, *inputs):
    result = function(*(value.requires_grad_() for value in inputs))
    return result, *torch.autograd.grad(result, inputs, torch.randn_like(result))


def products():
    for dtype in HALVES + FLOATS + COMPLEXES:
        for m, n, k in [(1, 512, 512), (7, 33, 129), (64, 64, 8192), (256, 384, 512), (1000, 1000, 1000), (2048, 2048, 512)]:
            a, b = random(dtype, m, k), random(dtype, k, n)
            yield f"mm {dtype} {m} {n} {k}", lambda: (a @ b, b.T @ a.T, a @ a.T, a.T @ a, a @ b[:, 0], b[:, 0] @ b[:, 1])
        yield f"bmm {dtype}", lambda: random(dtype, 24, 70, 48) @ random(dtype, 24, 48, 90)
    a = random(torch.float32, 512, 1024)
    yield "int8", lambda: torch._int_mm((a * 9).char(), (a * 7).char().T)
    one = torch.ones((), device="cuda")
    yield "fp8", lambda: torch._scaled_mm(a.to(torch.float8_e4m3fn), a.to(torch.float8_e4m3fn).T, one, one, out_dtype=torch.bfloat16)
    pruned = (a * torch.tensor([0, 1, 1, 0], device="cuda").tile(512, 256)).half()
    yield "2:4 sparse", lambda: torch.sparse.to_sparse_semi_structured(pruned) @ a.half().T
    torch.backends.cuda.matmul.allow_tf32 = True
    yield "tf32", lambda: a @ a.T


def solvers(dtypes):
    for dtype in dtypes:
        for shape in [(40, 24, 24), (300, 300), (1024, 1024)]:
            a = random(dtype, *shape)
            positive = a @ a.mH + shape[-1] * torch.eye(shape[-1], device="cuda")
            for function in [linalg.qr, linalg.inv, linalg.lu_factor, linalg.slogdet] + [linalg.svd] * (shape[-1] < 1000):
                yield f"{function.__name__} {dtype} {shape}", lambda: function(a)
            for function in [linalg.cholesky] + [linalg.eigh] * (shape[-1] < 1000):
                yield f"{function.__name__} {dtype} {shape}", lambda: function(positive)
            yield f"triangular {dtype} {shape}", lambda: linalg.solve_triangular(positive, a, upper=True)


def real_solvers():
    return solvers(FLOATS)


def complex_solvers():
    return solvers(COMPLEXES)


def transforms():
    for dtype in FLOATS:
        for size in (64, 509, 1000, 4096, 100_000):
            a = random(dtype, 16, size)
            yield f"fft {dtype} {size}", lambda: (fft.fft(a), fft.irfft(fft.rfft(a)), fft.fft2(a))
        sparse = (random(dtype, 600, 600) - 1).relu().to_sparse_csr()
        yield f"sparse {dtype}", lambda: (sparse @ random(dtype, 600, 64), sparse @ random(dtype, 600), (sparse @ sparse).to_dense())


def reductions():
    for dtype in (torch.bfloat16, *FLOATS):
        for shape in [(3, 100_000), (700, 300), (20_000, 17)]:
            a = random(dtype, *shape)
            yield f"order {dtype} {shape}", lambda: (*a.sort(stable=True), a.sort(0).values, a.topk(9).values, a.median(), a.unique(), a.kthvalue(2).values)
            yield f"sum {dtype} {shape}", lambda: (a.sum(), a.sum(0), a.var(1), a.argmax(1), a.cumsum(0), a.logsumexp(1), a.norm(), a.cummax(1).values)
            yield f"index {dtype} {shape}", lambda: (a[a > 1], (a > 2).nonzero(), a[torch.randperm(len(a), device="cuda")], a.T.contiguous(), a.flip(0), a.roll(5), a.tril())
            yield f"special {dtype} {shape}", lambda: (a.lgamma(), a.digamma(), a.erfinv(), (a * 1e6).sin(), a.abs().pow(a), a % 3)


def convolutions():
    for dtype in (torch.float16, *FLOATS):
        for layout in (torch.contiguous_format, torch.channels_last):
            for channels, size, stride, groups in [(3, 7, 2, 1), (64, 3, 1, 1), (64, 1, 1, 1), (64, 3, 1, 64), (32, 5, 2, 4)]:
                x, w = random(dtype, 8, channels, 28, 28), random(dtype, 64, channels // groups, size, size)
                yield f"conv {dtype} {layout} {channels} {size} {groups}", lambda: with_gradients(
                    lambda x, w: functional.conv2d(x, w, None, stride, size // 2, 1, groups), x.to(memory_format=layout), w.to(memory_format=layout))
        yield f"conv3d {dtype}", lambda: with_gradients(functional.conv3d, random(dtype, 2, 16, 12, 12, 12), random(dtype, 16, 16, 3, 3, 3))


def layers():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    for dtype in (torch.float16, *FLOATS):
        for layer in [nn.BatchNorm2d(32), nn.GroupNorm(4, 32), nn.LayerNorm(48), nn.MaxPool2d(2), nn.AvgPool2d(3), nn.LogSoftmax(1), nn.Softmax(-1), nn.Dropout()]:
            yield f"{type(layer).__name__} {dtype}", lambda: with_gradients(layer.to("cuda", dtype), random(dtype, 8, 32, 48, 48))
        for layer in [nn.LSTM(128, 128, 2), nn.GRU(128, 128)]:
            yield f"{type(layer).__name__} {dtype}", lambda: with_gradients(lambda x: layer.to("cuda", dtype)(x)[0], random(dtype, 12, 16, 128))
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        for length, width, causal in [(128, 64, False), (1000, 128, True)]:
            with sdpa_kernel(backend):
                yield f"attention {backend.name} {length}", lambda: with_gradients(
                    lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=causal), *(random(torch.bfloat16, 2, 4, length, width) for _ in range(3)))


def main(family):
    torch.backends.cudnn.deterministic = True
    torch.manual_seed(0)
    for name, compute in globals()[family]():
        results = compute()
        for i, result in enumerate([results] if torch.is_tensor(results) else results):
            data = result.detach().resolve_conj().cpu().contiguous().flatten().view(torch.uint8).numpy()
            print(f"{name} [{i}]: {hashlib.sha256(data.tobytes()).hexdigest()[:16]}")


if __name__ == "__main__":
    main(sys.argv[1])
