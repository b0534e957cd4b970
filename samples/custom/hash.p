; The mixing round of Jenkins's one-at-a-time hash, over n bytes, n > 0.
        .target vliw3
        .reg r p, n, h, byte, t
hash:   .entry p, n
        MVC h,0
next:   LOADub byte,(p)
        ADD p,p,1
        ADD h,h,byte
        SHL t,h,10
        ADD h,h,t
        SHRu t,h,6
        XOR h,h,t
        SUB n,n,1
        BTRUE n,next
        RETURN
        .uexit h
