; The darkest and the brightest of n pixels.
; No register can be the odd half of two source pairs, so ppca has to copy the pixel, and says so.
        .linear
        .reg la from
        .reg d  n, pixel, least, most
min_max:
        .entry from, n
        least = 255
        most = 0
next:   pixel =ub *from++
        a15 = pixel - least
        least = pixel[n]least
        a15 = most - pixel
        most = pixel[n]most
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit least, most
