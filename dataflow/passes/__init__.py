"""What is built on the analyses: chains, SSA, mem2reg, optimizations, and running a program."""
