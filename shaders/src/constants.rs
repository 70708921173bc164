//! Defines the numbers that the shaders, their callers and their CPU twins must agree on.

macro_rules! shared_with_wgsl {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)+) => {
        $($(#[$doc])* pub const $name: usize = $value;)+

        pub(crate) fn source() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),+].concat()
        }
    };
}

shared_with_wgsl! {
    /// One thread reads this many bytes of an EER bitstream.
    EVENT_CHUNK_BYTES = 1024;
    EVENT_THREADS = 64;
    /// Tile spectra are kept in square patches of this side. A patch fills a SIMD vector, its phase factors are one
    /// number times a fixed vector, and with the patches sorted by radius a low-pass band is a prefix of them.
    PATCH_SIDE = 4;
    /// A patch has this many coefficients, one for each SIMD lane.
    LANES = PATCH_SIDE * PATCH_SIDE;
    /// A workgroup of the shaders in `sampling/` has this many threads.
    SAMPLING_THREADS = 256;
    /// This many workgroups of `pad.wgsl` share one box.
    PADDING_GROUPS = 8;
    /// One thread of `cut_tiles.wgsl` cuts this many rows, which fill a vector.
    CUT_ROWS = 4;
    /// An image's statistics are measured in square blocks of this many pixels a side.
    STATISTICS_BLOCK = 32;
    /// One thread of `outliers.wgsl` sums this many rows of a column. A piece of an image has a whole number of them.
    COLUMN_BAND = 64;
    /// A workgroup of the other shaders in `image/` has this many threads.
    IMAGE_THREADS = 256;

    /// A workgroup of `spread.wgsl` and of `add_aligned.wgsl` has this many threads.
    AVERAGING_THREADS = 128;
    /// A workgroup of `align.wgsl`, or of another shader that sums over its threads in that way, has this many.
    ALIGN_THREADS = 128;
    /// The nodes of a displacement grid are this many pixels apart.
    NODE_SPACING = 64;
    /// Square blocks of this many pixels a side are shifted as a whole. Ice stretches by under 1%, so the error at a
    /// block's edge is under 0.1 px.
    BLOCK = 16;
    /// The Lanczos kernel has this many taps along each axis, from 3 pixels before to 4 after.
    TAPS = 8;
    TAPS_BEFORE = TAPS / 2 - 1;
    /// A block reads a square of the frame with this side, which is called its footprint.
    FOOTPRINT = BLOCK + TAPS - 1;
    /// Displacements are rounded to 1 / 2⁸ px.
    SUBPIXEL_BITS = 8;
    /// A bad pixel is replaced by a good one, its donor, that is at most this many pixels away along each axis.
    DONOR_RADIUS = 4;
    /// This many neighbours are tried as donors, after which the frame's mean is used.
    DONOR_TRIES = 16;
    /// One workgroup transposes this many pairs of rows, and as many columns.
    TRANSPOSE_SIDE = 16;
    /// One workgroup of `convolve.wgsl` computes a tile of this width and height, for this many quads of channels.
    CONVOLVE_WIDTH = 16;
    CONVOLVE_HEIGHT = 8;
    CONVOLVE_QUADS = 8;
    /// This is the side of a cooperative matrix, and of the square of pixels that one workgroup of
    /// `convolve_matrices.wgsl` computes.
    MATRIX_SIDE = 16;
    /// `convolve_matrices.wgsl` is written for subgroups of this size.
    MATRIX_SUBGROUP = 32;
    /// A workgroup of the network's kernels, other than the two convolutions, has this many threads.
    NETWORK_THREADS = 64;
    /// The whole grid of `error.wgsl` has this many threads.
    ERROR_THREADS = 8192;
    /// A workgroup of the kernels in `slices/` has this many threads.
    SLICE_THREADS = 64;
}
