; The corners of the syntax that clang's usual output does not reach.
%0 = type { i32, i32 }
%1 = type { %0, [2 x %0] }
%Point = type { i32, i32 }
%"a type" = type { i8 }
@text = constant [9 x i8] c"define {\0A"
@0 = global %0 { i32 1, i32 2 }

declare void @g()
declare %Point @make(i32, ...)
declare void @use(ptr byval(%0), %Point, i32)
declare i32 @handler(...)
declare void @llvm.assume(i1)
declare void @llvm.lifetime.start.p0(i64, ptr)

define i32 @types(i32 %0, %1 %whole, i32 %Point) {
  %2 = alloca i32
  %3 = alloca %0
  %4 = alloca {i32,i32}
  %5 = alloca %1
  store i32 %0, ptr %2
  store { i32, i32 } { i32 1, i32 2 }, ptr %4
  %6 = extractvalue %1 %whole, 0
  store %0 %6, ptr %3
  %7 = load i32, ptr %2
  %8 = icmp slt i32 %7, %Point
  br i1 %8, label %9, label %10
9:
  store %0 zeroinitializer, ptr %3
  br label %10
10:
  %11 = phi %0 [ %6, %1 ], [ zeroinitializer, %9 ]
  %12 = load %0, ptr %3
  %13 = getelementptr %1, ptr %5, i32 0, i32 1, i32 %7
  %14 = call %Point (i32, ...) @make(i32 %Point, %0 %12, %0 %11)
  call void @use(ptr byval(%0) %13, %Point %14, i32 %0)
  %15 = add i32 %7, %0
  ret i32 %15
}

define i32 @unnamed(i32, ptr) prefix { i32, i8 } { i32 1, i8 2 } !my-note !{} {
  alloca i32
  store i32 %0, ptr %3
  load i32, ptr %3
  call void %1(i32 %4)
  tail call noundef i32 %1(i32 %4)
  atomicrmw volatile add ptr %1, i32 %5 seq_cst
  fence acquire
  store i64 add (i64 ptrtoint (ptr @0 to i64), i64 1), ptr %1
  br label %7
  add nsw i32 %4, %6
  ret i32 %8
  unreachable
}

define void @windows(ptr %object) personality ptr @handler {
entry:
  %cell = alloca ptr
  store ptr %object, ptr %cell
  invoke void @g() to label %next unwind label %dispatch
next:
  invoke void @g()
      to label %done unwind label %clean
dispatch:
  %switch = catchswitch within none [label %catch] unwind to caller
catch:
  %pad = catchpad within %switch [ptr null]
  %seen = load ptr, ptr %cell
  call void %seen() [ "funclet"(token %pad) ]
  catchret from %pad to label %done
clean:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
done:
  ret void
}

define i32 @names(i32 %"\61rg", i32 %"label %x") personality ptr @handler {
-1:
  %"ce\6Cl" = alloca i32, !my-note !{i32 1}, !other !0
  store i32 %arg, ptr %cell
  call void asm sideeffect "# label %eax @g( ret %0 ;", "r"(i32 %"label %x")
  switch i32 %arg, label %"a[0]" [
    i32 0, label %store
    i32 1, label %"}"
  ], !my-note !0
store:
  store i32 u0x10, ptr %"cell"
  invoke void @g() nounwind to label %"a[0]" unwind label %ret
ret:
  %caught = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught
"}":
  indirectbr ptr blockaddress(@names, %"}"), []
"a[0]":
  %p = phi i32 [ 1, %-1 ], [ 2, %store ], !my-note !0
  %v = load i32, ptr %cell
  %vector = insertelement <2 x i32> splat (i32 1), i32 %v, i32 %p
  ret i32 %v
}

define i32 @hints(i32 %x, ptr %other) {
  %a = alloca i32
  %b = alloca i32
  %cast = getelementptr i32, ptr %b, i32 0
  call void @llvm.lifetime.start.p0(i64 4, ptr %cast)
  store i32 %x, ptr %a
  store i32 %x, ptr %b
  call void @llvm.assume(i1 true) ["nonnull"(ptr %a), "align"(ptr %other, i64 8), "align"(ptr %cast, i64 4)]
  %v = load i32, ptr %a
  ret i32 %v
}

!0 = !{}
