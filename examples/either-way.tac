# z is 5 on both paths, but x and y are not constant.
B1:
  if c > 0 goto B3
B2:
  x = 2
  y = 3
  goto B4
B3:
  x = 3
  y = 2
B4:
  z = x + y
  return z
