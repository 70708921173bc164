#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nilas_fuzz::feed(nilas_fuzz::parsers::pdb, bytes));
