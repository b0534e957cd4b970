// The twin of adpcm.c.
        .target hexagon
        .text
        .globl adpcm
        .reg r in, out, n, steps, adjust, sample, index, code, step, change, t
        .reg p c
adpcm:  in = r0
        out = r1
        n = r2
        steps = r3
        adjust = r4
        .restrict in, out, steps, adjust
        sample = #0
        index = #0
        c = cmp.gt(n,#0)
        if (!c) jump .Ldone
        loop0(.Lnext,n)
.Lnext: code = memub(in++#1)
        code = and(code,#15)
        step = memuh(steps+index<<#1)
        change = lsr(step,#3)
        c = tstbit(code,#2)
        if (!c) jump 1f
        change = add(change,step)
1:      c = tstbit(code,#1)
        if (!c) jump 1f
        change += lsr(step,#1)
1:      c = tstbit(code,#0)
        if (!c) jump 1f
        change += lsr(step,#2)
1:      c = tstbit(code,#3)
        if (!c) jump 1f
        sample = sub(sample,change)
        jump 2f
1:      sample = add(sample,change)
2:      c = cmp.gt(sample,#32767)
        if (!c) jump 1f
        sample = #32767
        jump 2f
1:      c = cmp.gt(sample,#-32769)
        if (c) jump 2f
        sample = #-32768
2:      t = memb(adjust+code<<#0)
        index = add(index,t)
        c = cmp.gt(index,#-1)
        if (c) jump 1f
        index = #0
1:      c = cmp.gt(index,#88)
        if (!c) jump 1f
        index = #88
1:      { memh(out++#2) = sample }:endloop0
.Ldone: r0 = index
        jumpr r31
