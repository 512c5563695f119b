# The sum of the squares of the odd numbers below n.
live-in: n
B1:
  d1: s = 0
  d2: i = 0
B2:
  if i >= n goto B6
B3:
  d3: r = i % 2
  if r == 0 goto B5
B4:
  d4: t = i * i
  d5: s = s + t
B5:
  d6: i = i + 1
  goto B2
B6:
  return s
