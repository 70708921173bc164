//! Seeded property tests. `fuzz/` searches for faults with the same [`parsers`] and starts from the same samples.

mod damage;
mod memory;
mod mutate;
mod parsers;
mod round_trips;
mod samples;
