; The leftmost and rightmost columns in which a bitmap, one word wide and not empty, has a bit set.
        .linear
        .reg la from
        .reg d  n, row, any, left, right
extent: .entry from, n
        any = 0
next:   row = *from++
        any = any | row
        n = n - 1
        br =[nz] next
        left = lmo(any)
        right = rmo(any)
        br = iprs
        .uexit left, right
