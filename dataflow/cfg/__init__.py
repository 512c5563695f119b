"""Control-flow graphs: orders, dominators, frontiers and loop nesting."""

from dataflow.cfg.dominators import Dominators
from dataflow.cfg.graph import Cfg, FlowGraph, without_unreachable
from dataflow.cfg.loops import loop_depths

__all__ = ["Cfg", "Dominators", "FlowGraph", "loop_depths", "without_unreachable"]
