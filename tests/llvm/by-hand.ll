; Quoted names, a call that takes a number silently, and cells that must stay.
%struct.s = type { i32, i32 }
@text = constant [6 x i8] c"%1 ;%2"
declare i32 @g(ptr)

define i32 @"odd name"(i32 %"a b", i1) {
  %2 = alloca i32 ; a "cell
  %"7" = alloca i32
  %s = alloca %struct.s
  %wide = alloca i64
  %loud = alloca i32
  call i32 @g(ptr %s)
  store i32 %"a b", ptr %2
  store i32 4, ptr %"7"
  store i32 1, ptr %wide
  store volatile i32 1, ptr %loud
  switch i32 %"a b", label %"the end" [
    i32 1, label %4
    i32 2, label %"the end"
  ]
4:
  %5 = load i32, ptr %"7"
  %late = alloca i32
  store i32 %5, ptr %2
  br label %"the end"
dead:
  %6 = load i32, ptr %2
  br label %"the end"
"the end":
  %7 = load i32, ptr %2
  %8 = icmp slt i32 %7, 3
  ret i32 %7
}
