* The negative of an image, four pixels at a time, in a loop of one word that was packed by hand.
* Each pass stores what the pass before it inverted, so there must be at least three words.
from    .reg la
to      .reg ga
words   .reg d
loaded  .reg d
flipped .reg d

invert: .entry from, to, words
        .restrict from, to
        lrse0 = words - 3
        loaded = *from++
        flipped = ~loaded
        || loaded = *from++
next:   flipped = ~loaded
        || loaded = *from++
        || *to++ = flipped
        .cjump next

        br = iprs
        flipped = ~loaded
        || *to++ = flipped
        *to = flipped
        .uexit
