//! Movies with known truth.
