; An invoke's result does not exist on the way to its landing pad.
declare i32 @risky(i32)
declare i32 @personality(...)
declare void @llvm.lifetime.start.p0(i64, ptr)

define i32 @f(i32 %n) personality ptr @personality {
entry:
  %x = alloca i32, align 4
  %p = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(i64 4, ptr %x)
  store ptr %x, ptr %p, align 8
  %r = invoke i32 @risky(i32 %n)
          to label %fine unwind label %pad
fine:
  %q = load ptr, ptr %p, align 8
  store i32 %r, ptr %q, align 4
  br label %join
pad:
  %caught = landingpad { ptr, i32 }
          cleanup
  br label %join
join:
  %i = phi i32 [ 0, %fine ], [ 1, %pad ], [ %sum, %join ]
  %v = load i32, ptr %x, align 4
  %sum = add nsw i32 %v, %i
  %more = icmp slt i32 %sum, %n
  br i1 %more, label %join, label %done
done:
  ret i32 %sum
}
