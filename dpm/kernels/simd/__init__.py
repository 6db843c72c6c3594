"""Vector instructions for the other kernels. All LLVM code is in this folder."""
