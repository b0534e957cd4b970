; Convert n pixels of three bytes, red first, to grey: (77 red + 150 green + 29 blue + 128) >> 8.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, of_red, of_green, of_blue, colour, sum
luminance:
        .entry from, to, n
        .restrict from, to
        of_red = 77
        of_green = 150
        of_blue = 29
next:   colour =ub *from++
        sum = colour * of_red
        colour =ub *from++
        colour = colour * of_green
        sum = sum + colour
        colour =ub *from++
        colour = colour * of_blue
        sum = sum + colour
        sum = sum + 128
        sum =ub1 sum
        *to++ =b sum
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
