"""The Numba options that every compiled function shares."""

from collections.abc import Callable
from typing import Any

import numba

FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}
"""Every fast-math flag except those that assume finite values: NaN marks a missing reading."""


def compile_kernel[F: Callable[..., Any]](
    signature: str | None = None, inline: bool = False
) -> Callable[[F], F]:
    """With a `signature`, the function is compiled or loaded from the cache at import, never during a
    walk.
    """
    decorator: Any = numba.njit
    options = {"cache": not inline, "nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    return decorator(signature, inline="always" if inline else "never", **options)
