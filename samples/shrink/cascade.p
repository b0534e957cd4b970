// int cascade(int sum, int *record)
// Calls in a row that differ in an offset and a constant.
        .target hexagon
        .text
        .globl cascade
        .type cascade,@function
cascade:
        allocframe(#8)
        memd(r29+#0) = r17:16
        r16 = r1
        r1 = memw(r16+#0)
        r2 = #106
        call fold
        r1 = memw(r16+#48)
        r2 = #135
        call fold
        r1 = memw(r16+#36)
        r2 = #224
        call fold
        r1 = memw(r16+#64)
        r2 = #298
        call fold
        r1 = memw(r16+#72)
        r2 = #234
        call fold
        r1 = memw(r16+#20)
        r2 = #310
        call fold
        r1 = memw(r16+#8)
        r2 = #77
        call fold
        r17:16 = memd(r29+#0)
        dealloc_return
        .uexit r0
        .size cascade, .-cascade
