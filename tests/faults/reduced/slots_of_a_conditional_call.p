; ppca -O0: tied operands need more copies than the slots of a call hold.
        .reg d  v, w
f:      .entry v, w
        a12 = iprs
        a15 = v - w
        call =[z] g
        v = w + (v << 9)
        w = v ^ (w << 3)
        .nodelay
        br = a12
        .uexit v, w
g:      .nodelay
        br = iprs
