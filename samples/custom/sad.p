; The sum of absolute differences of n words of four pixels, n > 0.
        .target vliw3
        .reg r p, q, n, x, y, a, b, sign, sum
sad:    .entry p, q, n
        MVC sum,0
next:   LOAD x,(p)
        LOAD y,(q)
        ADD p,p,4
        ADD q,q,4
        .asg 0, lane
        .loop 4
        SHRu a,x,lane
        AND a,a,255
        SHRu b,y,lane
        AND b,b,255
        SUB a,a,b
        SHRi sign,a,31
        XOR a,a,sign
        SUB a,a,sign
        ADD sum,sum,a
        .eval lane + 8, lane
        .endloop
        SUB n,n,1
        BTRUE n,next
        RETURN
        .uexit sum
