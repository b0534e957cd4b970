; a - b - c + d + e - f, as a chain: the example of Landwehr's report.
        .target "../machines/mimd.isa"
        .reg r a, b, c, d, e, f, t
chain:  .entry a, b, c, d, e, f
        SUB t,a,b
        SUB t,t,c
        ADD t,t,d
        ADD t,t,e
        SUB t,t,f
        RETURN
        .uexit t
