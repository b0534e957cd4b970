// `f` keeps r7 over the call, so it knows `helper`, and may be passing its own r2 on to `other`.
// ppca -O2
        .target hexagon
        .reg r word
        .globl f, helper
f:      allocframe(#0)
        r7 = #1
        call helper
        r0 = r7
        call other
        dealloc_return
helper: word = memw(r0+#4)
        memw(r0+#0) = word
        jumpr r31
