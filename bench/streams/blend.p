// Two planes, mixed by a third. The twin of blend.c.
        .target hexagon
        .text
        .globl blend
        .reg r over, under, alpha, out, n, a, b, weight, sum
        .reg p some
blend:
        over = r0
        under = r1
        alpha = r2
        out = r3
        n = r4
        .restrict over, under, alpha, out
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: a = memub(over++#1)
        b = memub(under++#1)
        weight = memub(alpha++#1)
        sum = mpyi(a,weight)
        weight = sub(#255,weight)
        sum += mpyi(b,weight)
        sum = add(sum,#128)
        sum = lsr(sum,#8)
        { memb(out++#1) = sum }:endloop0
.Ldone: jumpr r31
        .uexit
