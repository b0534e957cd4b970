// int wide_calls(unsigned i, int *record)
// Calls that differ in four constants, two offsets and the callee, so that a row takes three words.
        .target hexagon
        .text
        .globl wide_calls
        .type wide_calls,@function
wide_calls:
        allocframe(#0)
        r7 = r1
        p0 = cmp.gtu(r0,#5)
        if (p0) jump .Ldone
        r6 = memw(r0<<#2+##.Lcases)
        jumpr r6
.Lcase0:
        r0 = memub(r7+#124)
        r1 = #33
        r2 = memw(r7+#1020)
        r3 = #125
        r4 = #75
        r5 = #85
        call callee1
        jump .Ldone
.Lcase1:
        r0 = memub(r7+#248)
        r1 = #66
        r2 = memw(r7+#2040)
        r3 = #10
        r4 = #95
        r5 = #51
        call callee2
        jump .Ldone
.Lcase2:
        r0 = memub(r7+#492)
        r1 = #55
        r2 = memw(r7+#4088)
        r3 = #114
        r4 = #15
        r5 = #49
        call callee3
        jump .Ldone
.Lcase3:
        r0 = memub(r7+#300)
        r1 = #21
        r2 = memw(r7+#3000)
        r3 = #7
        r4 = #120
        r5 = #99
        call callee4
        jump .Ldone
.Lcase4:
        r0 = memub(r7+#77)
        r1 = #90
        r2 = memw(r7+#1500)
        r3 = #101
        r4 = #64
        r5 = #18
        call callee5
        jump .Ldone
.Lcase5:
        r0 = memub(r7+#410)
        r1 = #12
        r2 = memw(r7+#2400)
        r3 = #88
        r4 = #3
        r5 = #127
        call callee6
        jump .Ldone
.Ldone:
        dealloc_return
        .uexit r0
        .size wide_calls, .-wide_calls
        .section .rodata
        .p2align 2
.Lcases:
        .word .Lcase0, .Lcase1, .Lcase2, .Lcase3, .Lcase4, .Lcase5
