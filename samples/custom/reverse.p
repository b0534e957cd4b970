; Reverse the bits of each of n words in place, n > 0.
        .target vliw3
        .reg r p, n, v, high
swap    .macro distance, mask
        SHRu high,v,distance
        AND high,high,mask
        AND v,v,mask
        SHL v,v,distance
        OR v,v,high
        .endm
reverse:
        .entry p, n
next:   LOAD v,(p)
        swap 1, 0x55555555
        swap 2, 0x33333333
        swap 4, 0x0F0F0F0F
        swap 8, 0x00FF00FF
        swap 16, 0x0000FFFF
        STORE (p),v
        ADD p,p,4
        SUB n,n,1
        BTRUE n,next
        RETURN
        .uexit
