# One function, called from two places through another.
func same(x) {
  return x
}
func wrapped(y) {
  z = same(y)
  return z
}
func main() {
  b = wrapped(1)
  c = wrapped(2)
  end: print b, c
}
