"""Compiling a kernel's source into machine code, with the LLVM that llvmlite ships."""

from llvmlite import binding

from rspn.engine.kernel.llvm_ops import operations
from rspn.engine.kernel.llvm_source import translate
from rspn.engine.kernel.processor import Processor


def compile_source(text: str, lanes: int, itemsize: int, processor: Processor) -> bytes:
    """An object file that defines each function of the source under its own name."""
    machine = processor.machine()
    built = translate(text, operations(lanes, itemsize, processor.triple.startswith("x86_64")))
    built.triple, built.data_layout = machine.triple, str(machine.target_data)
    module = binding.parse_assembly(str(built))
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
