; Erode a bitmap that is one word wide with a cross: a bit stays if its four neighbours are set too.
; There are n results from n + 2 rows.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, above, row, below, kept
erode:  .entry from, to, n
        .restrict from, to
next:   above = *from++
        row = *from
        below = *(from + 4)
        kept = above & row & below
        kept = kept & (row << 1)
        kept = kept & (row >>u 1)
        *to++ = kept
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
