; Average video frames over time: each of n pixels moves a quarter of the way to the new frame's.
; The EALU has no companion rule, so the old value need not be in the result's register.
        .linear
        .reg la frame
        .reg ga average
        .reg d  n, new, old, change, result
smooth: .entry frame, average, n
        .restrict frame, average
        d0 = QUARTER
next:   new =ub *frame++
        old =ub *average
        change = new - old
        result = ealu(QUARTER: old + (change >>s 2))
        *average++ =b result
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
