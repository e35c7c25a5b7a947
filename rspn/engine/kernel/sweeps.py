"""Printing the four functions of a kernel.

prepare   once: values that depend on shared weights alone, and packed weights
forward   each worker: its tiles of samples, from step `start` to `stop` of `steps`
reverse   each worker: from `stop` back to 0, given gradients for the outputs and final state
finish    once: the weight gradients, from the workers' totals

A tiny step works on `local` buffers, which LLVM keeps in registers, and copies them to the tape.
"""

import re
from contextlib import AbstractContextManager

import numpy as np

from rspn.engine.kernel.layout import Layout
from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.kernel.plan import Phase
from rspn.engine.kernel.products.gathering import Gathering
from rspn.engine.kernel.products.multiplying import Products
from rspn.engine.kernel.products.routines import WEIGHTS_FOR_A_THREAD
from rspn.engine.kernel.statements import clear_flags, compute, draw_noise, raise_flags
from rspn.engine.program import ZERO, Value


class Sweeps:
    """`functions` has each body, with NAME_SIZE and PACE for numbers not yet known."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.plan, self.program = layout, layout.plan, layout.plan.program
        self.lanes = layout.lanes
        self.is_tiny = self.plan.is_tiny()
        self.tables: list[int] = []
        self.functions: dict[str, Code] = {}
        prepare = Code(layout, self.tables, once=True)
        self.length = layout.reserve("scratch", self.lanes)
        self.load = "load" if self.lanes > 1 else "get"
        pack = self._copying("pack", prepare)
        self.products = Products(pack)
        clear_flags(prepare)
        compute(prepare, self.products, Phase.PREPARE)
        self._run_copying("pack", prepare)
        self.functions["prepare"] = prepare
        self._forward()
        if self.program.gradient:
            self._reverse()
            self._finish()
        if self.is_tiny:
            layout.trim("frame")

    def _forward(self) -> None:
        program, code = self.program, self._per_worker("forward")
        if not program.gradient:
            code.line("frames = shift(tape, worker * 2 * FRAME_SIZE)")
        with self._each_tile(code):
            self._start_tile(code)
            for index, value in enumerate(program.state.values()):
                with code.block("if start == 0:"):
                    self._take(code, "frames", value, f"state{index}")
            floats = self.layout.state_floats
            if self.is_tiny:
                code.line("frame = local(FRAME_SIZE)")
                code.line("ahead = local(FRAME_SIZE)")
                code.line(f"copy(frame, {self._frame('start')}, {floats})")
            with code.block("for time in range(start, stop):"):
                if not self.is_tiny:
                    self._find_frames(code)
                self._start_fetching(code, f"shift(ahead, {floats})")
                for index, value in enumerate(program.inputs.values()):
                    self._take(code, self.layout.buffer[value], value, f"input{index}", timed=True)
                draw_noise(code)
                compute(code, self.products, Phase.FORWARD)
                raise_flags(code)
                for index, view in enumerate(program.outputs.values()):
                    self._give(code, f"output{index}", code.in_a_row(view), view.size, timed=True)
                for name, view in program.next_state.items():
                    code.assign("ahead", self.layout.addresses(program.state[name]), view)
                with code.block("if time >= shortest:"):
                    self._over_state(
                        code, "ahead", "where_(lt_(spread(time), length), {ahead}, {frame})"
                    )
                if self.is_tiny:
                    if program.gradient:
                        code.line(f"copy({self._frame('time')}, frame, FRAME_SIZE)")
                    code.line(f"copy(frame, ahead, {floats})")
            code.line(f"last = {self._frame('stop')}")
            if self.is_tiny:
                code.line(f"copy(last, frame, {floats})")
            for index, value in enumerate(program.state.values()):
                self._give(
                    code, f"final{index}", pointer("last", self.layout.start(value)), value.size
                )

    def _reverse(self) -> None:
        program, plan, layout = self.program, self.plan, self.layout
        gradient, code = program.gradient, self._per_worker("reverse")
        assert gradient is not None
        floats = layout.padded(layout.state_floats)
        ending, pair = layout.reserve("scratch", floats), layout.reserve("scratch", 2 * floats)
        summed = np.flatnonzero(plan.summed)
        sums = layout.reserve_lanes("scratch", len(summed))
        total = layout.reserve("totals", len(summed))
        layout.total_address[summed] = total + np.arange(len(summed))
        own_sums = {
            n: layout.reserve_lanes("scratch", v.size) for n, v in plan.own_gradients.items()
        }
        gathering = Gathering(code, self.products.routines)

        code.line("totals = shift(all_totals, worker * TOTALS_SIZE)")
        code.line("clear(totals, TOTALS_SIZE)")
        code.line(f"ending = shift(all_scratch, worker * SCRATCH_SIZE + {ending})")
        if len(summed):
            code.line(f"clear({pointer('scratch', sums[0])}, {len(summed) * self.lanes})")
        with self._each_tile(code):
            self._start_tile(code)
            code.line(f"clear(ending, {floats})")
            code.line(f"clear({pointer('scratch', pair)}, {2 * floats})")
            for addresses in own_sums.values():
                code.assign("scratch", addresses, np.array(ZERO))
            for index, name in enumerate(program.state):
                if name in gradient.state_seeds:
                    self._take(code, "ending", gradient.state_seeds[name], f"final_seed{index}")
            with code.block("for done in range(stop + 1):"):
                code.line("time = stop - 1 - done")
                swap = "0" if self.is_tiny else f"(done & 1) * {floats}"
                code.line(f"later = shift(scratch, {pair} + {swap})")
                code.line(f"earlier = shift(scratch, {pair + floats} - {swap})")
                # A sample's final state is the one after its last real step.
                with code.block("if time + 1 >= shortest:"):
                    self._over_state(
                        code, "later", "where_(eq_(spread(time + 1), length), {ending}, {later})"
                    )
                with code.block("if time >= 0:"):
                    self._find_frames(code)
                    self._start_fetching(code, "shift(frame, -FRAME_SIZE)")
                    for index, name in enumerate(program.outputs):
                        if name in gradient.output_seeds:
                            seed = gradient.output_seeds[name]
                            self._take(code, "scratch", seed, f"output_seed{index}", timed=True)
                    gathering.begin_step()
                    compute(code, self.products, Phase.REVERSE)
                    for name, view in gradient.state.items():
                        code.assign("earlier", self.layout.addresses(program.state[name]), view)
                    for index, name in enumerate(program.inputs):
                        found = gradient.inputs.get(name)
                        if found is not None and name not in self.products.hoisting.given:
                            row = code.in_a_row(found)
                            self._give(code, f"input_gradient{index}", row, found.size, timed=True)
                    code.assign("scratch", sums, summed, fold="add")
                    for name, addresses in own_sums.items():
                        code.assign(
                            "scratch", addresses, gradient.weights[name].ravel(), fold="add"
                        )
                    gathering.end_step()
                    if self.is_tiny:
                        code.line(f"copy(later, earlier, {layout.state_floats})")
            swap = "0" if self.is_tiny else f"(stop & 1) * {floats}"
            code.line(f"copy(ending, shift(scratch, {pair} + {swap}), {layout.state_floats})")
            for index, value in enumerate(program.state.values()):
                source = pointer("ending", layout.start(value))
                self._give(code, f"state_gradient{index}", source, value.size)
            for index, name in enumerate(plan.own_weights):
                if name in own_sums:
                    source = pointer("scratch", own_sums[name][0])
                    self._give(code, f"own_gradient{index}", source, len(own_sums[name]))
        if len(summed):
            with code.block(f"for number in range({len(summed)}):"):
                lanes = f"{self.load}(scratch, {sums[0]} + number * {self.lanes})"
                code.line(f"store(totals, {total} + number, across({lanes}))")

    def _finish(self) -> None:
        code = Code(self.layout, self.tables, once=True)
        code.line("totals = all_totals")
        with code.block("if workers > 1:"):
            merge = self._copying("merge", code)
            ends = "TOTALS_SIZE * worker // shares, TOTALS_SIZE * (worker + 1) // shares"
            with (
                merge.block("for other in range(1, workers):"),
                merge.block(f"for number in range({ends if merge.in_shares else 'TOTALS_SIZE'}):"),
            ):
                theirs = "get(all_totals, other * TOTALS_SIZE + number)"
                merge.line(f"store(all_totals, number, add_(get(all_totals, number), {theirs}))")
            self._run_copying("merge", code)
        compute(code, self.products, Phase.FINISH)
        write = self._copying("write", code)
        write.line("totals = all_totals")
        for index, name in enumerate(self.plan.shared_weights):
            if (view := self.plan.shared_gradients.get(name)) is not None:
                write.assign(f"weight_gradient{index}", np.arange(view.size), view.ravel())
        self._run_copying("write", code)
        self.functions["finish"] = code

    def _copying(self, name: str, caller: Code) -> Code:
        """Where to print statements that do not read one another: with many weights, a function of
        their own, which the team's threads share.
        """
        weights = max((value.size for value in self.plan.shared_weights.values()), default=0)
        if weights < 2 * WEIGHTS_FOR_A_THREAD:
            return caller
        code = self.functions[name] = Code(self.layout, self.tables, once=True)
        code.in_shares = True
        _count_shares(code)
        return code

    def _run_copying(self, name: str, caller: Code) -> None:
        if name in self.functions:
            _count_shares(caller)
            caller.line(f"on_team({name}, table, team, shares)")

    def _per_worker(self, name: str) -> Code:
        code = self.functions[name] = Code(self.layout, self.tables, once=False)
        own = "shift(all_scratch, worker * SCRATCH_SIZE)"
        code.line(f"scratch = {'local(SCRATCH_SIZE)' if self.is_tiny else own}")
        return code

    def _each_tile(self, code: Code) -> AbstractContextManager[None]:
        tiles = f"((batch + {self.lanes - 1}) // {self.lanes})"
        return code.block(
            f"for tile in range({tiles} * worker // workers, {tiles} * (worker + 1) // workers):"
        )

    def _start_tile(self, code: Code) -> None:
        code.line(f"sample = tile * {self.lanes}")
        code.line(f"count = min({self.lanes}, batch - sample)")
        if self.program.gradient:
            code.line("frames = shift(tape, tile * (steps + 1) * FRAME_SIZE)")
        code.line(f"take({pointer('scratch', self.length)}, lengths, sample, 1, 1, count, 0)")
        code.line(f"length = {self.load}(scratch, {self.length})")
        for index, value in enumerate(self.plan.own_weights.values()):
            self._take(code, "scratch", value, f"own{index}")

    def _frame(self, time: str) -> str:
        """Without a gradient nothing is taped, so two frames take turns."""
        number = f"({time})" if self.program.gradient else f"(({time}) & 1)"
        return f"shift(frames, {number} * FRAME_SIZE)"

    def _find_frames(self, code: Code) -> None:
        code.line(f"frame = {self._frame('time')}")
        code.line(f"ahead = {self._frame('time + 1')}")

    def _start_fetching(self, code: Code, upcoming: str) -> None:
        """A long tape lies outside the caches, and products leave the memory bus idle."""
        if self.program.gradient and code.wide:
            code.line(f"upcoming = {upcoming}")
            code.fetched = 0

    def _over_state(self, code: Code, target: str, formula: str) -> None:
        """For the ends of samples, which must not lengthen the chain from step to step."""
        code.line("keep_branch()")
        index = code.name("i")
        with code.block(f"for {index} in range(0, {self.layout.state_floats}, {self.lanes}):"):
            loaded = re.sub(r"{(\w+)}", rf"{self.load}(\1, {index})", formula)
            code.line(f"store({target}, {index}, {loaded})")

    def _take(self, code: Code, buffer: str, value: Value, array: str, timed: bool = False) -> None:
        """Spare lanes repeat the last sample, so they stay finite, and get no gradient."""
        target, repeat = pointer(buffer, self.layout.start(value)), int(value.op != "seed")
        code.line(
            f"take({target}, {_rows(array, value.size, timed)}, {value.size}, count, {repeat})"
        )

    def _give(self, code: Code, array: str, source: str, size: int, timed: bool = False) -> None:
        code.line(f"give({_rows(array, size, timed)}, {source}, {size}, count)")


def _count_shares(code: Code) -> None:
    code.line("shares = 1")
    with code.block("if team > 0:"):
        code.line("shares = workers * sharers")


def _rows(array: str, size: int, timed: bool) -> str:
    """A caller's array, where the tile's first sample is in it, and the stride to the next."""
    if timed:
        return f"{array}, (sample * steps + time) * {size}, steps * {size}"
    return f"{array}, sample * {size}, {size}"
