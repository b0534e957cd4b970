// Both arms become conditional operations, and the proof must still pair their paths with the source's.
// ppca -O2
        .target hexagon
        .reg r x, n, t, u, v
        .reg p test
f:      .entry x, n
        v = #-55
        loop0(next,n)
next:   t = memw(x++#4)
        u = mpyi(t,t)
        v += mpyi(v,u)
        test = cmp.gt(v,u)
        if (!test) jump other
        v = add(v,u)
        jump joined
other:  test = cmp.gt(v,t)
        if (test) jump joined
        v = add(v,v)
joined: { nop }:endloop0
        jumpr r31
        .uexit v
