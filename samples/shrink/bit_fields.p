// int bit_fields(unsigned i, int *record)
// Cases that differ in a constant, a field's width, an offset and the name of a local register.
        .target hexagon
        .text
        .globl bit_fields
        .type bit_fields,@function
bit_fields:
        p0 = cmp.gtu(r0,#7)
        if (p0) jump .Ldefault
        r6 = memw(r0<<#2+##.Lcases)
        jumpr r6
.Lcase0:
        r7 = memuh(r1+#16)
        r7 = or(r7,#16)
        r7 = extractu(r7,#10,#1)
        memh(r1+#16) = r7
        r9 = memuh(r1+#2)
        r10 = memw(r1+#600)
        jump .Ldone
.Lcase1:
        r8 = memuh(r1+#16)
        r8 = or(r8,#8)
        r8 = extractu(r8,#12,#1)
        memh(r1+#16) = r8
        r9 = memuh(r1+#2)
        r10 = memw(r1+#680)
        jump .Ldone
.Lcase2:
        r12 = memuh(r1+#16)
        r12 = or(r12,#4)
        r12 = extractu(r12,#14,#1)
        memh(r1+#16) = r12
        r9 = memuh(r1+#2)
        r10 = memw(r1+#720)
        jump .Ldone
.Lcase3:
        r13 = memuh(r1+#16)
        r13 = or(r13,#2)
        r13 = extractu(r13,#7,#1)
        memh(r1+#16) = r13
        r9 = memuh(r1+#2)
        r10 = memw(r1+#640)
        jump .Ldone
.Lcase4:
        r7 = memuh(r1+#16)
        r7 = or(r7,#64)
        r7 = extractu(r7,#9,#1)
        memh(r1+#16) = r7
        r9 = memuh(r1+#2)
        r10 = memw(r1+#604)
        jump .Ldone
.Lcase5:
        r8 = memuh(r1+#16)
        r8 = or(r8,#1)
        r8 = extractu(r8,#11,#1)
        memh(r1+#16) = r8
        r9 = memuh(r1+#2)
        r10 = memw(r1+#760)
        jump .Ldone
.Lcase6:
        r12 = memuh(r1+#16)
        r12 = or(r12,#32)
        r12 = extractu(r12,#13,#1)
        memh(r1+#16) = r12
        r9 = memuh(r1+#2)
        r10 = memw(r1+#696)
        jump .Ldone
.Lcase7:
        r13 = memuh(r1+#16)
        r13 = or(r13,#128)
        r13 = extractu(r13,#8,#1)
        memh(r1+#16) = r13
        r9 = memuh(r1+#2)
        r10 = memw(r1+#612)
        jump .Ldone
.Ldefault:
        r9 = #0
        r10 = #-1
.Ldone:
        r0 = add(r9,r10)
        jumpr r31
        .uexit r0
        .size bit_fields, .-bit_fields
        .section .rodata
        .p2align 2
.Lcases:
        .word .Lcase0, .Lcase1, .Lcase2, .Lcase3, .Lcase4, .Lcase5, .Lcase6
        .word .Lcase7
