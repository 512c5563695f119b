# Locals in stack cells, as a simple front end emits them.
live-in: n
Start:
  limit = alloca
  power = alloca
  shared = alloca
  store n, limit
  store 1, power
Test:
  p = load power
  m = load limit
  if p > m goto Done
Double:
  q = p * 2
  store q, power
  goto Test
Done:
  store p, shared
  report(shared)
