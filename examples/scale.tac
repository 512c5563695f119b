# k is nearly always 2, which no analysis of this flow graph can use.
live-in: n
start:
  total = 0
loop:
  if n % 8 == 0 goto rare
usual:
  k = 2
  goto join
rare:
  k = n
join:
  total = total + k * 5
  n = n - 1
  if n > 0 goto loop
done:
  print total
