; The sum of the absolute differences of n pixels.
        .linear
        .reg la first
        .reg ga second
        .reg d  n, a, b, distance, sum
sad:    .entry first, second, n
        sum = 0
next:   a =ub *first++
        b =ub *second++
        distance = a - b
        distance =[lt] b - a
        sum = sum + distance
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit sum
