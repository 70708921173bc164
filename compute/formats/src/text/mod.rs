//! Files that hold text: STAR, sidecars, defect lists and atomic models.
