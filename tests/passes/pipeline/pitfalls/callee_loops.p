// The callee overwrites the loop registers, so the caller's loop must keep its branch.
// Call:  ppca run callee_loops.p --entry callee_loops --set r0=5
// Right: r0 = 30
        .target hexagon
        .text
        .globl callee_loops
        .type callee_loops,@function
        .reg r n, total
        .reg p more
callee_loops:
        allocframe(#0)
        n = r0
        total = #0
.Lnext: r0 = n
        call doubled
        total = add(total,r0)
        n = add(n,#-1)
        more = cmp.gt(n,#0)
        if (more) jump .Lnext
        r0 = total
        deallocframe
        jumpr r31
        .size callee_loops, .-callee_loops

        .globl doubled
        .type doubled,@function
doubled:
        loop0(.Lcount,r0)
.Lcount:
        { r0 = add(r0,#1) }:endloop0
        jumpr r31
        .size doubled, .-doubled
