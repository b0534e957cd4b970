"""LLVM IR to a serial routine. `compiling` has the steps in order."""
