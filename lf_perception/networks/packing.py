"""Several small whole numbers in one float32, which holds 24 bits exactly.

A gather is the most expensive step of rendering, on a CPU and on a GPU, while arithmetic is nearly free.
So a pixel's colours are gathered at once and then unpacked.
"""

import torch
from torch import Tensor

_BITS = 24


def pack(digits: list[Tensor]) -> Tensor:
    """Each of n ``digits`` is a whole number below 2 ** (24 / n)."""
    base, number = float(2 ** (_BITS // len(digits))), digits[-1]
    for digit in digits[-2::-1]:
        number = number * base + digit
    return number


def unpack(number: Tensor, count: int) -> list[Tensor]:
    """The ``count`` digits that went into ``pack``."""
    base, digits = float(2 ** (_BITS // count)), []
    for _ in range(count - 1):
        rest = (number * (1 / base)).floor()
        digits.append(number - rest * base)
        number = rest
    return [*digits, number]


def digit(number: Tensor, place: int, count: int) -> Tensor:
    """One of ``unpack``'s, by steps that it shares with no other. A compiler can then fuse long sums of them."""
    base = float(2 ** (_BITS // count))
    unit = base**place
    upper = (number * (1 / unit)).floor() if place else number
    return upper + (number * (-1 / unit / base)).ceil() * base if place < count - 1 else upper


def pixels_of(views: Tensor) -> Tensor:
    """(K, H, W, 3), whole numbers to 255, packed as (K, H, W). A matrix product is exact here, and needs no copy."""
    with torch.autocast(views.device.type, enabled=False):
        units = pack(list(torch.eye(3, device=views.device)))
        return (units[None] @ views.reshape(-1, 3).T).reshape(views.shape[:3])


def read(table: Tensor, index: Tensor) -> Tensor:
    """The values at an int32 ``index`` of any shape into the flattened ``table``."""
    return table.flatten().index_select(0, index.flatten()).reshape(index.shape)


def starts(table: Tensor) -> Tensor:
    """The index at which each entry along the first axis begins."""
    return torch.arange(table.shape[0], device=table.device, dtype=torch.int32) * table[0].numel()
