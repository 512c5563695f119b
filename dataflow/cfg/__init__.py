"""Control-flow graphs: orders, dominators, frontiers and loop nesting."""

from dataflow.cfg.dominators import Dominators
from dataflow.cfg.graph import Cfg, FlowGraph, without_unreachable
from dataflow.cfg.loops import Loop, LoopForest, loop_depths

__all__ = ["Cfg", "Dominators", "FlowGraph", "Loop", "LoopForest", "loop_depths", "without_unreachable"]
