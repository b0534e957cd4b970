; ppca -O0: tied operands need more copies than the slots of a computed jump hold.
        .reg d  v, w
f:      .entry v, w
        a1 = done
        a15 = v - w
again:  br =[z] a1
        v = w + (v << 9)
        w = v ^ (w << 3)
        .cjump done
        .nodelay
        br =[n] again
done:
        .nodelay
        br = iprs
        .uexit v, w
