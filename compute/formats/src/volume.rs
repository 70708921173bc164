//! Three-dimensional maps.

/// A volume is a cube of voxels, indexed `[z][y][x]`. Its centre is at index `side / 2` along each axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub side: usize,
    pub pixel_size_a: f64,
    pub voxels: Vec<f32>,
}

impl Volume {
    pub fn zeros(side: usize, pixel_size_a: f64) -> Self {
        Self { side, pixel_size_a, voxels: vec![0.0; side.pow(3)] }
    }

    /// Returns the length of the box's edge.
    pub fn extent_a(&self) -> f64 {
        self.side as f64 * self.pixel_size_a
    }

    #[inline]
    pub fn at(&self, x: usize, y: usize, z: usize) -> f32 {
        self.voxels[(z * self.side + y) * self.side + x]
    }

    /// Returns the other hand of the map, by inversion through its centre. Unlike a mirror, that leaves every
    /// symmetry axis in its place.
    pub fn inverted(&self) -> Self {
        let side = self.side;
        let opposite = |at: usize| (side / 2 * 2 + side - at) % side;
        let voxel = |at: usize| self.at(opposite(at % side), opposite(at / side % side), opposite(at / side / side));
        Self { voxels: (0..self.voxels.len()).map(voxel).collect(), ..*self }
    }
}
