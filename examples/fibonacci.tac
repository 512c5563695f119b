# The sum of the first n Fibonacci numbers.
read n
a = 0
b = 1
s = 0
L:
  s = s + a
  t = a + b
  a = b
  b = t
  n = n - 1
  if n > 0 goto L
print s
