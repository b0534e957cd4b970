// The greatest pixel. The twin of brightest.c.
        .target hexagon
        .text
        .globl brightest
        .reg r in, n, pixel, best
        .reg p some
brightest:
        in = r0
        n = r1
        .restrict in
        best = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: pixel = memub(in++#1)
        { best = max(best,pixel) }:endloop0
.Ldone: r0 = best
        jumpr r31
        .uexit r0
