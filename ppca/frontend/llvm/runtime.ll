; What a machine may lack. A file gets private copies of the routines that it needs.

; Long division, a bit a trip. The dividend leaves `number` at the top as the quotient enters at the bottom.
define internal i32 @divide(i32 %dividend, i32 %divisor) {
entry:
  br label %next
next:
  %left = phi i32 [ 32, %entry ], [ %fewer, %next ]
  %number = phi i32 [ %dividend, %entry ], [ %quotient, %next ]
  %rest = phi i32 [ 0, %entry ], [ %reduced, %next ]
  %grown = call i32 @llvm.fshl.i32(i32 %rest, i32 %number, i32 1)
  %fits = icmp uge i32 %grown, %divisor
  %less = sub i32 %grown, %divisor
  %reduced = select i1 %fits, i32 %less, i32 %grown
  %digit = zext i1 %fits to i32
  %moved = shl i32 %number, 1
  %quotient = or i32 %moved, %digit
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %next, label %done
done:
  ret i32 %quotient
}

define internal i64 @divide_long(i64 %dividend, i64 %divisor) {
entry:
  br label %next
next:
  %left = phi i32 [ 64, %entry ], [ %fewer, %step ]
  %number = phi i64 [ %dividend, %entry ], [ %quotient, %step ]
  %rest = phi i64 [ 0, %entry ], [ %reduced, %step ]
  %grown = call i64 @llvm.fshl.i64(i64 %rest, i64 %number, i64 1)
  %moved = shl i64 %number, 1
  %fits = icmp uge i64 %grown, %divisor
  br i1 %fits, label %subtract, label %step
subtract:
  %less = sub i64 %grown, %divisor
  %marked = or i64 %moved, 1
  br label %step
step:
  %reduced = phi i64 [ %grown, %next ], [ %less, %subtract ]
  %quotient = phi i64 [ %moved, %next ], [ %marked, %subtract ]
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %next, label %done
done:
  ret i64 %quotient
}

define internal i32 @multiply(i32 %first, i32 %second) {
entry:
  br label %next
next:
  %term = phi i32 [ %first, %entry ], [ %doubled, %next ]
  %digits = phi i32 [ %second, %entry ], [ %halved, %next ]
  %sum = phi i32 [ 0, %entry ], [ %product, %next ]
  %digit = and i32 %digits, 1
  %mask = sub i32 0, %digit
  %part = and i32 %term, %mask
  %product = add i32 %sum, %part
  %doubled = shl i32 %term, 1
  %halved = lshr i32 %digits, 1
  %more = icmp ne i32 %halved, 0
  br i1 %more, label %next, label %done
done:
  ret i32 %product
}

; An assignment may copy a structure onto itself, so the pointers of a copy are not restricted.
define internal void @copy_bytes(ptr %to, ptr %from, i32 %count) {
entry:
  %some = icmp ne i32 %count, 0
  br i1 %some, label %next, label %done
next:
  %index = phi i32 [ 0, %entry ], [ %following, %next ]
  %source = getelementptr i8, ptr %from, i32 %index
  %target = getelementptr i8, ptr %to, i32 %index
  %byte = load i8, ptr %source, align 1
  store i8 %byte, ptr %target, align 1
  %following = add i32 %index, 1
  %more = icmp ne i32 %following, %count
  br i1 %more, label %next, label %done
done:
  ret void
}

define internal void @copy_words(ptr %to, ptr %from, i32 %count) {
entry:
  br label %next
next:
  %index = phi i32 [ 0, %entry ], [ %following, %next ]
  %source = getelementptr i32, ptr %from, i32 %index
  %target = getelementptr i32, ptr %to, i32 %index
  %word = load i32, ptr %source, align 4
  store i32 %word, ptr %target, align 4
  %following = add i32 %index, 1
  %more = icmp ne i32 %following, %count
  br i1 %more, label %next, label %done
done:
  ret void
}

define internal void @move_bytes(ptr %to, ptr %from, i32 %count) {
entry:
  %some = icmp ne i32 %count, 0
  br i1 %some, label %choose, label %done
choose:
  %upwards = icmp ult ptr %to, %from
  %last = add i32 %count, -1
  %first = select i1 %upwards, i32 0, i32 %last
  %step = select i1 %upwards, i32 1, i32 -1
  br label %next
next:
  %index = phi i32 [ %first, %choose ], [ %following, %next ]
  %left = phi i32 [ %count, %choose ], [ %fewer, %next ]
  %source = getelementptr i8, ptr %from, i32 %index
  %target = getelementptr i8, ptr %to, i32 %index
  %byte = load i8, ptr %source, align 1
  store i8 %byte, ptr %target, align 1
  %following = add i32 %index, %step
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %next, label %done
done:
  ret void
}

define internal void @fill_bytes(ptr %to, i8 %byte, i32 %count) {
entry:
  %some = icmp ne i32 %count, 0
  br i1 %some, label %next, label %done
next:
  %index = phi i32 [ 0, %entry ], [ %following, %next ]
  %target = getelementptr i8, ptr %to, i32 %index
  store i8 %byte, ptr %target, align 1
  %following = add i32 %index, 1
  %more = icmp ne i32 %following, %count
  br i1 %more, label %next, label %done
done:
  ret void
}

define internal void @fill_words(ptr %to, i32 %word, i32 %count) {
entry:
  br label %next
next:
  %index = phi i32 [ 0, %entry ], [ %following, %next ]
  %target = getelementptr i32, ptr %to, i32 %index
  store i32 %word, ptr %target, align 4
  %following = add i32 %index, 1
  %more = icmp ne i32 %following, %count
  br i1 %more, label %next, label %done
done:
  ret void
}
