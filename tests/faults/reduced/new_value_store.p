// The store may take `t` as a new value, but must still wait for the step of `y` that the same load makes.
// ppca -O2
        .target hexagon
        .reg r x, y, n, end, t, unused, last, before
        .reg p done
f:      .entry x, y, n
        .restrict x, y
        last = #-34
        before = #-22
        end = x
        end -= asl(n,#2)
next:   .trip 1, 17
        unused = memw(x+#12)
        x = add(x,#-4)
        t = memw(y++#-4)
        before = last
        last = t
        memw(y+#0) = t
        done = cmp.eq(x,end)
        if (!done) jump next
        last = xor(last,before)
        jumpr r31
        .uexit last
