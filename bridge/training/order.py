"""A shuffled order of very many things that takes no memory."""

import hashlib

from generator.training.data import Key

_ROUNDS = 6


def shuffled(key: Key, count: int) -> int:
    """A number below `count`. As `key[-1]` counts up, each comes once, and then again in a new order."""
    sweep, number = divmod(key[-1], count)
    seed, bits = repr((*map(int, key[:-1]), int(sweep))), max(2, ((count - 1).bit_length() + 1) // 2)
    mask = (1 << bits) - 1
    # A Feistel network permutes the numbers of 2 * bits; followed until it is back in range, it permutes those too.
    while True:
        high, low = divmod(int(number), 1 << bits)
        for turn in range(_ROUNDS):
            mixed = hashlib.blake2b(f"{seed}{turn},{low}".encode(), digest_size=8).digest()
            high, low = low, high ^ (int.from_bytes(mixed) & mask)
        if (number := high << bits | low) < count:
            return number
