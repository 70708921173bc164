//! Movies that the CPU has decoded. Their buffers are used again and again, as fresh pages cost as much as decoding.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Instant;

use nilas_formats::Movie;
use nilas_formats::images::MovieShape;

use crate::gate::{Gate, Pass};
use crate::{LoadTimes, MovieSource, Result, lock};

/// Two K3 movies. A super-resolution movie is larger, and is held alone.
const BUDGET_BYTES: u64 = 2 << 30;

pub struct HostMovies {
    room: Gate,
    spare: Mutex<Vec<Movie>>,
}

pub enum HostMovie<'a> {
    Given(&'a Movie),
    Lent(Loan<'a>),
    Own(Movie),
}

/// Goes back when it is dropped.
pub struct Loan<'a> {
    movie: Movie,
    home: &'a HostMovies,
    _room: Pass<'a>,
}

impl Default for HostMovies {
    fn default() -> Self {
        Self { room: Gate::new(BUDGET_BYTES), spare: Mutex::default() }
    }
}

impl HostMovies {
    /// Waits until the movie fits the budget.
    pub fn read<'a>(&'a self, source: MovieSource<'a>, times: &mut LoadTimes) -> Result<HostMovie<'a>> {
        let MovieSource::File { file, rendering, shape } = source else { return HostMovie::read_apart(source) };
        let asked = Instant::now();
        let room = self.room.enter(shape.bytes(), || source.prefetch());
        let mut loan = Loan { movie: self.take_spare(shape), home: self, _room: room };
        let admitted = Instant::now();
        file.read_movie(&rendering, &mut loan.movie)?;
        (times.waiting, times.reading) = (times.waiting + (admitted - asked), times.reading + admitted.elapsed());
        Ok(HostMovie::Lent(loan))
    }

    /// Spares of another size are let go, so that they do not pile up beside the budget.
    fn take_spare(&self, shape: MovieShape) -> Movie {
        let mut spare = lock(&self.spare);
        let movie = spare.pop().unwrap_or_default();
        spare.retain(|other| MovieShape::of(other).bytes() == shape.bytes());
        movie
    }
}

impl<'a> HostMovie<'a> {
    /// Outside the budget, for a caller that cannot wait.
    pub fn read_apart(source: MovieSource<'a>) -> Result<Self> {
        match source {
            MovieSource::Decoded(movie) => Ok(Self::Given(movie)),
            MovieSource::File { file, rendering, .. } => {
                let mut movie = Movie::default();
                file.read_movie(&rendering, &mut movie)?;
                Ok(Self::Own(movie))
            }
        }
    }
}

impl Deref for HostMovie<'_> {
    type Target = Movie;

    fn deref(&self) -> &Movie {
        match self {
            Self::Given(movie) => movie,
            Self::Lent(Loan { movie, .. }) | Self::Own(movie) => movie,
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        lock(&self.home.spare).push(std::mem::take(&mut self.movie));
    }
}
