; The new subroutine ends in a jump to `g`. That is a tail call, though nothing declares `g` to be a routine.
; ppca -Os
        .linear
        .global f, g
f:      *--sp = iprs
        d2 = d1 + d3
        d2 = d2 ^ d4
        d2 = d2 << 3
        d2 = d2 - d1
        d1 = d2 \\ 5
        d1 = d1 & d3
        call = g
        d3 = d5
        d2 = d1 + d3
        d2 = d2 ^ d4
        d2 = d2 << 3
        d2 = d2 - d1
        d1 = d2 \\ 5
        d1 = d1 & d3
        call = g
        d4 = d5 + 1
        d2 = d1 + d3
        d2 = d2 ^ d4
        d2 = d2 << 3
        d2 = d2 - d1
        d1 = d2 \\ 5
        d1 = d1 & d3
        call = g
        iprs = *sp++
        br = iprs
g:      d5 = d1 + 1
        br = iprs
