// These parameters tell which rows of an image are bound, and which of them the dispatch works on.

struct Params { width: u32, height: u32, first_bound_row: u32, first_row: u32, end_row: u32 }
