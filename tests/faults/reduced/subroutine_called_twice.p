; `a` to `d` cross only the first call of `twice`. The second call seems able to return to `first` too, which would
; keep them live beside `p` to `s` and `x`: one more value than there are data registers.
; ppca -O0
        .linear
        .reg d x, a, b, c, d, p, q, r, s
        .reg la back
f:      .entry x
        back = iprs
        a = x + 1
        b = x + 2
        c = x + 3
        d = x + 4
        call = twice
        .ujump twice
first:  x = x + a
        x = x + b
        x = x + c
        x = x + d
        p = x + 5
        q = x + 6
        r = x + 7
        s = x + 8
        x = x ^ p
        x = x ^ q
        x = x ^ r
        x = x ^ s
        call = twice
        .ujump twice
second: br = back
        .uexit x
twice:  x = x + x
        br = iprs
        .ujump first, second
