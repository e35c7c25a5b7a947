"""The built-in nodes."""

from rspn.nodes.appliance import Appliance, Function
from rspn.nodes.arguments import check_size
from rspn.nodes.array import Array, ContentArray
from rspn.nodes.autoencoder import Autoencoder
from rspn.nodes.automata import Automaton, Cellular
from rspn.nodes.bam import BAM, HiddenBAM
from rspn.nodes.cast import Cast
from rspn.nodes.cell import Recurrent
from rspn.nodes.chance import Choice, Noise
from rspn.nodes.conditional import Every, OnCall, Switch
from rspn.nodes.feedforward import MLP, Dense, Embedding, Threshold
from rspn.nodes.forecasting import (
    AdaptiveFilter,
    Blend,
    FilterPath,
    Interleave,
    Paths,
    Scaling,
    Seasons,
    SeasonsAhead,
    Smoothing,
)
from rspn.nodes.grids import Conv, Pool, Reshape
from rspn.nodes.history import History, Power, Surprise
from rspn.nodes.hopfield import Hopfield, ModernHopfield
from rspn.nodes.lookup import Lookup
from rspn.nodes.memory import Memory
from rspn.nodes.mtrnn import MTRNN
from rspn.nodes.nesting import call, connect
from rspn.nodes.noughts import MoveTable
from rspn.nodes.one_hot import highest
from rspn.nodes.poles import DoublePole
from rspn.nodes.queue import Queue
from rspn.nodes.recurrent import GRU, LSTM, RNN, RunningMax, SecondOrderRNN
from rspn.nodes.rows import Caution, HeldInputs, Line, SoftSteps
from rspn.nodes.rules import RuleTurmite
from rspn.nodes.stack import CallStack, Stack
from rspn.nodes.tabular import Bends, Consensus, Ensemble, Readers
from rspn.nodes.tape import JumpTape, Tape
from rspn.nodes.toolbox import Arithmetic, ImageFilter, Match, Prefix, Stem, Suffix
from rspn.nodes.turmite import Turmite
from rspn.nodes.wrapped import Wrapped

__all__ = [
    "BAM",
    "GRU",
    "LSTM",
    "MLP",
    "MTRNN",
    "RNN",
    "AdaptiveFilter",
    "Appliance",
    "Arithmetic",
    "Array",
    "Autoencoder",
    "Automaton",
    "Bends",
    "Blend",
    "CallStack",
    "Cast",
    "Caution",
    "Cellular",
    "Choice",
    "Consensus",
    "ContentArray",
    "Conv",
    "Dense",
    "DoublePole",
    "Embedding",
    "Ensemble",
    "Every",
    "FilterPath",
    "Function",
    "HeldInputs",
    "HiddenBAM",
    "History",
    "Hopfield",
    "ImageFilter",
    "Interleave",
    "JumpTape",
    "Line",
    "Lookup",
    "Match",
    "Memory",
    "ModernHopfield",
    "MoveTable",
    "Noise",
    "OnCall",
    "Paths",
    "Pool",
    "Power",
    "Prefix",
    "Queue",
    "Readers",
    "Recurrent",
    "Reshape",
    "RuleTurmite",
    "RunningMax",
    "Scaling",
    "Seasons",
    "SeasonsAhead",
    "SecondOrderRNN",
    "Smoothing",
    "SoftSteps",
    "Stack",
    "Stem",
    "Suffix",
    "Surprise",
    "Switch",
    "Tape",
    "Threshold",
    "Turmite",
    "Wrapped",
    "call",
    "check_size",
    "connect",
    "highest",
]
