// A sum of bytes, and the sum of those sums. The twin of fletcher.c.
        .target hexagon
        .text
        .globl fletcher
        .reg r bytes, n, byte, low, high
        .reg p some
fletcher:
        bytes = r0
        n = r1
        .restrict bytes
        low = #1
        high = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: byte = memub(bytes++#1)
        low = add(low,byte)
        { high = add(high,low) }:endloop0
.Ldone: r0 = combine(high.l,low.l)
        jumpr r31
        .uexit r0
