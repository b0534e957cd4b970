; Once the counter's update is gone nothing reads `step`, but its operation defines `word`, which `d0` needs.
; ppca -O2
        .linear
        .reg d a, n, step, sum
f:      .entry a
        sum = 0
        n = 10
        d0 = word
next:   sum = sum + a
        step = ealu(word: n + (n << 3))
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit sum, d0
