"""A device that computes on the CPU, but refuses what Apple's GPU refuses.

It takes no float64, does not mix with CPU tensors, and cannot be viewed by NumPy. torch cannot
forget a device, so only a process of its own may call `install`.
"""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "pretend"
# These take tensors of two devices on a real GPU too.
_MIXING = "copy_", "index", "index_put", "index_put_", "_index_put_impl_", "_foreach_copy_"
_libraries = []


class Pretended(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, on_cpu):
        assert on_cpu.dtype != torch.float64, "the device has no float64"
        layout = on_cpu.shape, on_cpu.stride(), on_cpu.storage_offset()
        with torch.inference_mode(False):
            tensor = cls._make_wrapper_subclass(
                cls, *layout, dtype=on_cpu.dtype, device=NAME + ":0"
            )
        tensor.on_cpu = on_cpu
        return tensor

    def tolist(self):
        return self.on_cpu.tolist()

    def untyped_storage(self):
        return self.on_cpu.untyped_storage()

    # torch turns Python's values into tensors without asking the device's class, so these do it.
    def new_tensor(self, data, dtype=None):
        return self.on_cpu.new_tensor(data, dtype=dtype).to(self.device)

    def __getitem__(self, index):
        return super().__getitem__(_without_lists(index))

    def __setitem__(self, index, value):
        value = value if torch.is_tensor(value) else self.new_tensor(value)
        super().__setitem__(_without_lists(index), value)

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return _computed(operation, *arguments, **options or {})


def _computed(operation, *arguments, **options):
    given = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
    if operation.overloadpacket.__name__ not in _MIXING:
        assert all(not each.is_cpu or not each.ndim for each in given), f"{operation} mixes devices"

    def unwrapped(each):
        return (
            torch.device("cpu") if isinstance(each, torch.device) else getattr(each, "on_cpu", each)
        )

    def wrapped(each):
        if not torch.is_tensor(each) or options.get("device") == torch.device("cpu"):
            return each
        if operation._schema.is_mutable:
            return next(own for own in given if unwrapped(own) is each)
        return Pretended(each)

    return tree_map(
        wrapped, operation(*tree_map(unwrapped, arguments), **tree_map(unwrapped, options))
    )


def _without_lists(index):
    if isinstance(index, tuple):
        return tuple(map(_without_lists, index))
    return torch.as_tensor(index) if isinstance(index, list | np.ndarray) else index


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)


def install():
    _setup_privateuseone_for_python_backend(NAME)
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]
    _libraries.append(fallback := torch.library.Library("_", "IMPL"))
    fallback.fallback(_computed, "PrivateUse1")
    make, torch.Generator = torch.tensor, _Generator
    torch.tensor = lambda data, device="cpu", **options: make(data, **options).to(device)
