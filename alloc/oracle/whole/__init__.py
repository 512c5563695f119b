"""The cheapest spilling of whole variables, on Z3."""
