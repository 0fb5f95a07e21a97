"""Waiting for several things at once, where there is usually only one."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def side_by_side(waits: Sequence[Awaitable[T]]) -> list[T]:
    """As `asyncio.gather`, which costs a task and two iterations of the loop even for one."""
    if len(waits) <= 1:
        return [await each for each in waits]
    return await asyncio.gather(*waits)
