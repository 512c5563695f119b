"""The one interface between an analysis and the solver."""

from dataflow.engine.solver import Equations

GraphEquations = Equations
