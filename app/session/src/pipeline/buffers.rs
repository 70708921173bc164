//! Movie buffers, used again and again, as fresh pages cost about as much as decoding.

use std::ops::{Deref, DerefMut};

use crossbeam_channel::{Receiver, Sender};
use nilas_formats::Movie;

/// Lends buffers up to a number of bytes. One is always lent, however large.
pub(super) struct Buffers {
    budget_bytes: u64,
    lent_bytes: u64,
    home: Sender<(Movie, u64)>,
    returned: Receiver<(Movie, u64)>,
}

/// Goes back when it is dropped.
pub(super) struct Buffer {
    movie: Movie,
    bytes: u64,
    home: Sender<(Movie, u64)>,
}

impl Buffers {
    pub fn new(budget_bytes: u64) -> Self {
        let (home, returned) = crossbeam_channel::unbounded();
        Self { budget_bytes, lent_bytes: 0, home, returned }
    }

    /// Waits until a movie of this many bytes fits the budget.
    pub fn borrow(&mut self, bytes: u64) -> Buffer {
        let mut spare = self.returned.try_recv().ok().map(|returned| self.take_back(returned));
        while self.lent_bytes > 0 && self.lent_bytes + bytes > self.budget_bytes {
            let returned = self.returned.recv().expect("this holds a sender");
            spare = Some(self.take_back(returned));
        }
        self.lent_bytes += bytes;
        Buffer { movie: spare.unwrap_or_default(), bytes, home: self.home.clone() }
    }

    fn take_back(&mut self, (movie, bytes): (Movie, u64)) -> Movie {
        self.lent_bytes -= bytes;
        movie
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // After the last input nobody waits for it, and it is simply freed.
        self.home.send((std::mem::take(&mut self.movie), self.bytes)).ok();
    }
}

impl Deref for Buffer {
    type Target = Movie;

    fn deref(&self) -> &Movie {
        &self.movie
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Movie {
        &mut self.movie
    }
}

#[cfg(test)]
mod tests {
    use nilas_formats::{SampleType, Size};

    use super::*;

    #[test]
    fn over_the_budget_the_reader_waits_for_a_used_buffer() {
        let mut buffers = Buffers::new(100);
        let mut first = buffers.borrow(160);
        first.reshape(Size::square(4), SampleType::U8, 10);
        std::thread::spawn(move || drop(first));
        assert_eq!(buffers.borrow(160).frames.len(), 10);
    }
}
