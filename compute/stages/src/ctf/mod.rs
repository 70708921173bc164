//! Defocus and astigmatism, read from the rings in a power spectrum.
