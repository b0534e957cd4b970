// The twin of viterbi.c.
        .target hexagon
        .text
        .globl viterbi
        .reg r soft, signs, old, next, decisions, n, first, second, bits, sign, from, to
        .reg r cost, upper, lower, best, other, t
        .reg p c
viterbi:
        soft = r0
        signs = r1
        old = r2
        next = r3
        decisions = r4
        n = r5
        .restrict soft, signs, decisions
        c = cmp.gt(n,#0)
        if (!c) jumpr r31
        loop1(.Lsymbol,n)
.Lsymbol:
        first = memb(soft++#1)
        second = memb(soft++#1)
        bits = #0
        sign = signs
        from = old
        to = next
        loop0(.Lstate,#16)
.Lstate:
        t = memb(sign++#1)
        cost = mpyi(first,t)
        t = memb(sign++#1)
        cost += mpyi(second,t)
        lower = memh(from+#32)
        upper = memh(from++#2)
        best = add(upper,cost)
        other = sub(lower,cost)
        bits = asl(bits,#2)
        c = cmp.gt(other,best)
        if (!c) jump 1f
        best = other
        bits = or(bits,#2)
1:      memh(to++#2) = best
        best = sub(upper,cost)
        other = add(lower,cost)
        c = cmp.gt(other,best)
        if (!c) jump 1f
        best = other
        bits = or(bits,#1)
1:      { memh(to++#2) = best }:endloop0
        memw(decisions++#4) = bits
        t = old
        old = next
        { next = t }:endloop1
        jumpr r31
