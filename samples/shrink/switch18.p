// int switch18(unsigned i, int x)
// The switch of De, Zhang and Linthicum: six sums, six loads from g_array and six calls.
        .target hexagon
        .text
        .globl switch18
        .type switch18,@function
switch18:
        allocframe(#0)
        p0 = cmp.gtu(r0,#18)
        if (p0) jump .Ldefault
        r9 = memw(r0<<#2+##.Lcases)
        jumpr r9
.Lcase1:
        r6 = add(r1,#27)
        jump .Ldone
.Lcase2:
        r6 = add(r1,#55)
        jump .Ldone
.Lcase3:
        r6 = add(r1,#1024)
        jump .Ldone
.Lcase4:
        r6 = add(r1,#23)
        jump .Ldone
.Lcase5:
        r6 = add(r1,#129)
        jump .Ldone
.Lcase6:
        r6 = add(r1,#256)
        jump .Ldone
.Lcase7:
        r6 = ##g_array+4
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase8:
        r6 = ##g_array+24
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase9:
        r6 = ##g_array+8
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase10:
        r6 = ##g_array+36
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase11:
        r6 = ##g_array+20
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase12:
        r6 = ##g_array+16
        r6 = memw(r6+#0)
        jump .Ldone
.Lcase13:
        r0 = r1
        r1 = #1
        call func1
        r6 = r0
        jump .Ldone
.Lcase14:
        r0 = r1
        r1 = #1
        call func2
        r6 = r0
        jump .Ldone
.Lcase15:
        r0 = r1
        r1 = #1
        call func3
        r6 = r0
        jump .Ldone
.Lcase16:
        r0 = r1
        r1 = #1
        call func4
        r6 = r0
        jump .Ldone
.Lcase17:
        r0 = r1
        r1 = #1
        call func5
        r6 = r0
        jump .Ldone
.Lcase18:
        r0 = r1
        r1 = #1
        call func6
        r6 = r0
        jump .Ldone
.Ldefault:
        r6 = r0
.Ldone:
        r0 = r6
        dealloc_return
        .uexit r0
        .size switch18, .-switch18
        .section .rodata
        .p2align 2
.Lcases:
        .word .Ldefault, .Lcase1, .Lcase2, .Lcase3, .Lcase4, .Lcase5, .Lcase6
        .word .Lcase7, .Lcase8, .Lcase9, .Lcase10, .Lcase11, .Lcase12, .Lcase13
        .word .Lcase14, .Lcase15, .Lcase16, .Lcase17, .Lcase18
