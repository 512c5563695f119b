"""Assembly, before and after register allocation. A machine's spec describes its instructions: see docs/machines.md."""
