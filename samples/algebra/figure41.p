; ((a - b) - c) + (d + (e - f)): Figure 4.1 of Landwehr's report.
        .target "../machines/simd.isa"
        .reg r a, b, c, d, e, f, t1, t2, t3, t4, t5
figure: .entry a, b, c, d, e, f
        SUB t1,a,b
        SUB t2,t1,c
        SUB t3,e,f
        ADD t4,d,t3
        ADD t5,t2,t4
        RETURN
        .uexit t5
