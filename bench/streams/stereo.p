// Two channels, interleaved as their mean and half their difference. The twin of stereo.c.
        .target hexagon
        .text
        .globl stereo
        .reg r left, right, out, n, a, b, mid, side
        .reg p some
stereo:
        left = r0
        right = r1
        out = r2
        n = r3
        .restrict left, right, out
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: a = memh(left++#2)
        b = memh(right++#2)
        mid = add(a,b)
        mid = asr(mid,#1)
        side = sub(a,b)
        side = asr(side,#1)
        memh(out++#2) = mid
        { memh(out++#2) = side }:endloop0
.Ldone: jumpr r31
        .uexit
