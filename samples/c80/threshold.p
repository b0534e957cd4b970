* Turn n pixels black or white: 255 where a pixel is above the level, and otherwise 0.
* This one is in TI's own style: a declaration a line, delay slots spelled out, and flow directives.
from    .reg la
to      .reg ga
n       .reg d
level   .reg d
white   .reg d
pixel   .reg d
result  .reg d

threshold:
        .entry from, to, n, level
        white = 255
next:   pixel =ub *from++
        result = 0
        a15 = pixel - level
        result =[gt] white
        n = n - 1
        br =[nz] next
        *to++ =b result         ; in the first delay slot
        nop
        .cjump next

        br = iprs
        nop
        nop
        .uexit
