"""The processor that machine code is made for, and linking that code into this process."""

import ctypes
import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from llvmlite import binding

_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)  # ctypes releases the GIL


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    def machine(self) -> binding.TargetMachine:
        """With the JIT's code model, for which llvmlite gives Windows the ELF that it can link."""
        return binding.Target.from_triple(self.triple).create_target_machine(
            self.name,
            self.features,
            reloc="static" if self.triple.startswith("x86") else "default",
            jit=True,
        )


@functools.cache
def host() -> Processor:
    """This one, held to AVX2 where PyTorch is, as `ATEN_CPU_CAPABILITY=avx2` asks."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, features = binding.get_process_triple(), binding.get_host_cpu_features()
    if features.get("avx512f") and torch.backends.cpu.get_cpu_capability() == "AVX2":
        return Processor(triple, "x86-64-v3", "")
    return Processor(triple, binding.get_host_cpu_name(), features.flatten())


def link(machine_code: bytes, names: Iterable[str]) -> dict[str, Callable[..., None]]:
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), host().machine())
    linker.add_object_file(binding.ObjectFileRef.from_data(machine_code))
    linker.finalize_object()
    functions = {}
    for name in names:
        address = linker.get_function_address(name)
        if not address:
            raise LookupError(f"The kernel's {name} did not link.")
        function = _FUNCTION(address)
        function.linker = linker  # type: ignore[attr-defined]  # it owns the code's memory
        functions[name] = function
    return functions  # type: ignore[return-value]
