"""A large bf16 product and a copy of 8 GiB, each three times and in a range of its own, and then twelve such copies."""

import torch
from torch.cuda import nvtx

# Equal values draw little power, so that the clocks hold.
matrix = torch.ones(16384, 16384, device="cuda", dtype=torch.bfloat16)
product = matrix @ matrix
source = torch.rand(2 << 30, device="cuda")
target = source.clone()
for _ in range(3):
    torch.cuda.synchronize()
    with nvtx.range("product"):
        torch.matmul(matrix, matrix, out=product)
    torch.cuda.synchronize()
    torch.cuda._sleep(10_000_000)
    with nvtx.range("copy"):
        target.copy_(source)
    torch.cuda._sleep(10_000_000)
# One copy lasts four samples, and up to an eighth of its bytes go to the kernels that share the first and the last.
with nvtx.range("copies"):
    for _ in range(12):
        target.copy_(source)
torch.cuda._sleep(10_000_000)
torch.cuda.synchronize()
