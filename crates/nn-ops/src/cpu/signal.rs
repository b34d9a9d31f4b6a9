//! Channels-last sequences that are computed tile by tile, on demand.
//!
//! A layer maps signals to a signal without touching memory. Only [`Signal::store`] and the
//! reductions run anything, and each tile then passes through the whole chain while it is in cache.

use std::ops::{Deref, Range};

use candle_core::{Result, Shape, Tensor};
use darboost_dsp_kernels::add_scaled;
use rayon::prelude::*;

use super::upcoming::read_in_order;
use super::{Scratch, Sums, concat_in_parallel};

/// Tiles hold a multiple of this many frames, which suits every register tile and folding.
pub(super) const TILE_FRAME_MULTIPLE: usize = 12;
const TILE_VALUES: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dims {
    pub(crate) clips: usize,
    pub(crate) frames: usize,
    /// The values in a frame: for an image, its rows times its channels.
    pub(crate) channels: usize,
}

impl Dims {
    pub(crate) fn of(tensor: &Tensor) -> Result<Self> {
        let (clips, frames) = (tensor.dim(0)?, tensor.dim(1)?);
        Ok(Self { clips, frames, channels: tensor.dims()[2..].iter().product() })
    }

    pub(crate) fn shape(self) -> Shape {
        (self.clips, self.frames, self.channels).into()
    }

    /// Where these frames are in a row-major buffer.
    pub(crate) fn span(self, clip: usize, frames: &Range<usize>) -> Range<usize> {
        let offset = |frame| (clip * self.frames + frame) * self.channels;
        offset(frames.start)..offset(frames.end)
    }

    /// Small tiles stay in the first-level cache. Wide frames get larger ones, which reuse a
    /// convolution's weights more and recompute less of their neighbours.
    pub(super) fn tile_frames(self) -> usize {
        let frames =
            (TILE_VALUES / self.channels).max((3 * TILE_VALUES / self.channels).clamp(24, 192));
        frames.next_multiple_of(TILE_FRAME_MULTIPLE)
    }

    /// Every clip's tiles, in storage order.
    fn tiles(self, size: usize) -> Vec<(usize, Range<usize>)> {
        let of_clip = move |clip| {
            (0..self.frames)
                .step_by(size)
                .map(move |start| (clip, start..self.frames.min(start + size)))
        };
        (0..self.clips).flat_map(of_clip).collect()
    }

    /// Stores the values of every tile, and returns each one's extra result.
    pub(crate) fn store_tiles<V: AsRef<[f32]>, R: Send>(
        self,
        tile: impl Fn(usize, Range<usize>) -> (V, R) + Sync,
    ) -> (Vec<f32>, Vec<R>) {
        self.store_tiles_of(self.tile_frames(), tile)
    }

    pub(super) fn store_tiles_of<V: AsRef<[f32]>, R: Send>(
        self,
        tile_frames: usize,
        tile: impl Fn(usize, Range<usize>) -> (V, R) + Sync,
    ) -> (Vec<f32>, Vec<R>) {
        let tiles = self.tiles(tile_frames);
        let lengths: Vec<usize> =
            tiles.iter().map(|(_, frames)| frames.len() * self.channels).collect();
        concat_in_parallel(&lengths, |index| tile(tiles[index].0, tiles[index].1.clone()))
    }

    /// Maps runs of tiles whose frames have `rows` rows. Each run needs a large accumulator of its
    /// own, so small inputs get few. Only a clip's last tile is not a multiple of `frame_multiple`.
    pub(super) fn map_groups<R: Send>(
        self,
        rows: usize,
        frame_multiple: usize,
        group: impl Fn(&[(usize, Range<usize>)]) -> R + Sync + Send,
    ) -> Vec<R> {
        let tiles = self.tiles(self.tile_frames().next_multiple_of(frame_multiple));
        let groups = (self.clips * self.frames * rows / 4096).next_power_of_two().clamp(2, 32);
        tiles.par_chunks(tiles.len().div_ceil(groups)).map(group).collect()
    }

    pub(crate) fn map_tiles<R: Send>(
        self,
        tile: impl Fn(usize, Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        self.tiles(self.tile_frames())
            .into_par_iter()
            .map(|(clip, frames)| tile(clip, frames))
            .collect()
    }
}

type Compute<'a> = dyn Fn(usize, Range<usize>) -> Scratch + Sync + 'a;

pub(crate) struct Signal<'a> {
    pub(crate) dims: Dims,
    source: Source<'a>,
}

enum Source<'a> {
    Stored(&'a [f32]),
    Computed(Box<Compute<'a>>),
}

/// Some frames of a [`Signal`].
pub(crate) enum Tile<'a> {
    Stored(&'a [f32]),
    Computed(Scratch),
}

impl Deref for Tile<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Self::Stored(values) => values,
            Self::Computed(values) => values,
        }
    }
}

impl AsRef<[f32]> for Tile<'_> {
    fn as_ref(&self) -> &[f32] {
        self
    }
}

impl<'a> Signal<'a> {
    pub(crate) fn stored(dims: Dims, values: &'a [f32]) -> Self {
        Self { dims, source: Source::Stored(values) }
    }

    /// `compute(clip, frames)` gives the values of any frames inside the clip.
    pub(crate) fn computed(
        dims: Dims,
        compute: impl Fn(usize, Range<usize>) -> Scratch + Sync + 'a,
    ) -> Self {
        Self { dims, source: Source::Computed(Box::new(compute)) }
    }

    pub(crate) fn read(&self, clip: usize, frames: Range<usize>) -> Tile<'a> {
        match &self.source {
            Source::Stored(values) => {
                Tile::Stored(read_in_order(values, self.dims.span(clip, &frames)))
            }
            Source::Computed(compute) => Tile::Computed(compute(clip, frames)),
        }
    }

    /// Reads `count` frames from `start`, with zeros outside the clip.
    pub(super) fn read_padded(&self, clip: usize, start: isize, count: usize) -> Tile<'a> {
        let hold = |frame: isize| frame.clamp(0, self.dims.frames as isize).unsigned_abs();
        let inside = hold(start)..hold(start + count as isize);
        if inside.len() == count {
            return self.read(clip, inside);
        }
        let mut padded = Scratch::zeros(count * self.dims.channels);
        if !inside.is_empty() {
            let offset = start.min(0).unsigned_abs() * self.dims.channels;
            let values = self.read(clip, inside);
            padded[offset..offset + values.len()].copy_from_slice(&values);
        }
        Tile::Computed(padded)
    }

    pub(crate) fn plus(&'a self, other: &'a Signal<'a>) -> Self {
        Self::computed(self.dims, |clip, frames| {
            let mut sum = match self.read(clip, frames.clone()) {
                Tile::Stored(values) => values.into(),
                Tile::Computed(values) => values,
            };
            add_scaled(&mut sum, 1.0, &other.read(clip, frames));
            sum
        })
    }

    pub(crate) fn store(&self) -> Vec<f32> {
        self.dims.store_tiles(|clip, frames| (self.read(clip, frames), ())).0
    }

    /// The sums over time, `[clips, channels]`.
    pub(crate) fn sum_over_time(&self) -> Vec<f32> {
        let channels = self.dims.channels;
        let tiles =
            self.dims.map_tiles(|clip, frames| Sums::of(&self.read(clip, frames), channels));
        let clips = tiles.chunks(tiles.len() / self.dims.clips);
        clips.flat_map(|tiles| Sums::total(tiles).into_f32()).collect()
    }

    /// The mean over time, `[clips, channels]`.
    pub(crate) fn mean_over_time(&self) -> Vec<f32> {
        let frames = self.dims.frames as f32;
        self.sum_over_time().into_iter().map(|sum| sum / frames).collect()
    }

    /// The gradient of the input of [`Self::mean_over_time`].
    pub(crate) fn mean_gradient(dims: Dims, gradient: &[f32]) -> Self {
        let shares: Vec<f32> =
            gradient.iter().map(|gradient| gradient / dims.frames as f32).collect();
        Self::computed(dims, move |clip, frames| {
            let frame = &shares[clip * dims.channels..][..dims.channels];
            Scratch::repeating(frame, frames.len() * dims.channels)
        })
    }
}
