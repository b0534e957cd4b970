; sad.p, four pixels at a time. The two halves of the sum hold up to 128 words.
BYTES   .set 0x24
        .linear
        .reg la first
        .reg ga second
        .reg d  words, a, b, backward, forward, distance, even, sum
sad:    .entry first, second, words
        sr = BYTES
        d0 = 24
        even = 0x00ff00ff
        sum = 0
next:   a = *first++
        b = *second++
        backward =m b - a
        forward =mc a - b
        distance = (forward & @mf) | (backward & ~@mf)
        sum = sum + (distance & even)
        sum = sum + (distance \\ d0 & even)
        words = words - 1
        br =[nz] next
        a =uh1 sum
        sum =uh0 sum
        sum = sum + a
        br = iprs
        .uexit sum
