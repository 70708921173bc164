//! The WGSL kernels, embedded in the binary.
