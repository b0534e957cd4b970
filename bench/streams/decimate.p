// A row at half its width. The twin of decimate.c.
        .target hexagon
        .text
        .globl decimate
        .reg r in, out, n, even, odd
        .reg p some
decimate:
        in = r0
        out = r1
        n = r2
        .restrict in, out
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: even = memub(in++#1)
        odd = memub(in++#1)
        even = add(even,odd)
        even = add(even,#1)
        even = lsr(even,#1)
        { memb(out++#1) = even }:endloop0
.Ldone: jumpr r31
        .uexit
