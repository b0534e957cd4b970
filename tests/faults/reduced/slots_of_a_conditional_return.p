; ppca -O0: tied operands need more copies than the slots of a return hold.
        .reg d  v, w
f:      .entry v, w
        a15 = v - w
again:  br =[z] iprs
        v = w + (v << 9)
        w = v ^ (w << 3)
        .cexit v, w
        .nodelay
        br =[n] again
        .nodelay
        br = iprs
        .uexit v, w
