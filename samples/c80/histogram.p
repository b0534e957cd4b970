; Count n pixels into 256 bins of a word each. Equal neighbours reach the same bin, so the order matters.
        .linear
        .reg la bins
        .reg ga from
        .reg lx pixel
        .reg d  n, count
histogram:
        .entry from, bins, n
        .restrict from, bins
next:   pixel =ub *from++
        count = *(bins + [pixel])
        count = count + 1
        *(bins + [pixel]) = count
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
