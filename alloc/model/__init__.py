"""The machine model, interference graphs, costs, and what an allocation is."""
