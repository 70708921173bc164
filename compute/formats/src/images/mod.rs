//! Files that hold pixels: MRC, TIFF, EER and DigitalMicrograph.
