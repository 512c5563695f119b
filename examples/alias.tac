read n
a = 1
b = 2
p = &a
if n > 0 goto join
p = &b
join: *p = 3
q = &a
done: print a, b, *q
