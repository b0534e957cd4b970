// `helper` changes r16, so `f` knows it, and may be passing its own r2 on to `other`.
// ppca -O2
        .target hexagon
        .reg r word
        .globl f, helper
f:      allocframe(#0)
        call helper
        call other
        dealloc_return
helper: word = memw(r0+#4)
        memw(r0+#0) = word
        r16 = #4
        jumpr r31
