; ppca -O0: a tied operand needs a copy in the last delay slot, so more follows the branch than its slots hold.
        .reg d  v, w
f:      .entry v, w
        a15 = v - w
        br =[le] done
        nop
        v = w + (w << 4)
        v = v + w
done:   br = iprs
        nop
        nop
        .uexit v, w
