"""Run several trips of a loop at once, in the lanes of packed instructions."""
