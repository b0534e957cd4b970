// `.restrict` says nothing of two accesses through one pointer: each trip loads what the last one stored.
// Call:  ppca run same_pointer.p --entry same_pointer --set r0=i32:1,0,0,0,0,0,0,0,0 --set r1=i32:2,2,2,2,3,3,3,3 --set r2=8
// Right: buffer r0 = 1,2,4,8,16,48,144,432,1296
        .target hexagon
        .text
        .globl same_pointer
        .type same_pointer,@function
        .reg r x, y, a, b
same_pointer:
        x = r0
        y = r1
        .restrict x, y
        loop0(.Lnext,r2)
.Lnext: a = memw(x++#4)
        b = memw(y++#4)
        a = mpyi(a,b)
        { memw(x+#0) = a }:endloop0
        jumpr r31
        .size same_pointer, .-same_pointer
