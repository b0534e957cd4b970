; The merged tail jumps through a register, so `first` and `second` become values and need a `.ref`.
; ppca -Os
        .linear
        .global f
f:      a15 = d2 - 1
        br =[z] other
        d2 = d1 + d3
        d2 = d2 ^ d4
        d2 = d2 << 3
        d2 = d2 - d1
        d1 = d2 \\ 5
        d1 = d1 & d3
        br = first
other:
        d2 = d1 + d3
        d2 = d2 ^ d4
        d2 = d2 << 3
        d2 = d2 - d1
        d1 = d2 \\ 5
        d1 = d1 & d3
        br = second
