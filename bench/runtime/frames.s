// The routines with which clang saves and restores registers at -Os and -Oz. Pairs lie below the frame pointer.
        .text

        .macro save high, low
        .globl __save_r16_through_r\high
__save_r16_through_r\high:
        { memd(r30+#(14-\low)*4) = r\high:\low }
        .endm

        .macro restore high, low, ending
        .globl __restore_r16_through_r\high\()_and_\ending
__restore_r16_through_r\high\()_and_\ending:
        { r\high:\low = memd(r30+#(14-\low)*4) }
        .endm

        .macro restore_all ending
        restore 27, 26, \ending
        restore 25, 24, \ending
        restore 23, 22, \ending
        restore 21, 20, \ending
        restore 19, 18, \ending
        restore 17, 16, \ending
        .endm

        save 27, 26
        save 25, 24
        save 23, 22
        save 21, 20
        save 19, 18
        save 17, 16
        { jumpr r31 }

        restore_all deallocframe
        { dealloc_return }

        restore_all deallocframe_before_tailcall
        { deallocframe; jumpr r31 }
