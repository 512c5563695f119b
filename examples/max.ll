; int max(int a, int b) { int m = a; if (b > m) m = b; return m; }
define i32 @max(i32 %a, i32 %b) {
entry:
  %m = alloca i32, align 4
  store i32 %a, ptr %m, align 4
  %0 = load i32, ptr %m, align 4
  %1 = icmp sgt i32 %b, %0
  br i1 %1, label %then, label %end

then:
  store i32 %b, ptr %m, align 4
  br label %end

end:
  %2 = load i32, ptr %m, align 4
  ret i32 %2
}
