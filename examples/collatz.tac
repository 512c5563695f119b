# How many steps take n to 1?
live-in: n
Start:
  steps = 0
Test:
  if n == 1 goto Done
Split:
  if n % 2 goto Odd
Even:
  n = n / 2
  goto Count
Odd:
  t = 3 * n
  n = t + 1
Count:
  steps = steps + 1
  goto Test
Done:
  print steps
