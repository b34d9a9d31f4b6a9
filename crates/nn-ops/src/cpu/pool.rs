//! Max-pooling over three frames.

use darboost_dsp_kernels::vectorized;

use super::lanes::{Planes, map_entries};
use super::upcoming::read_in_order;
use super::{Dims, Matrix, Scratch, Signal};
use crate::POOL_FRAMES;

/// The larger value with its tag; of equal ones, the first. NaN spreads.
#[inline(always)]
pub(crate) fn larger<T>(first: (f32, T), second: (f32, T)) -> (f32, T) {
    if second.0 > first.0 || second.0.is_nan() { second } else { first }
}

/// Which frame of its window each pooled value came from.
pub(crate) struct Winners {
    input_dims: Dims,
    positions: Vec<u8>,
}

/// A position in a window, as the low bits of a float that can share a vector with the values.
#[inline(always)]
fn tag(position: u8) -> f32 {
    f32::from_bits(1.0_f32.to_bits() | u32::from(position))
}

fn pooled_dims(input: Dims) -> Dims {
    Dims { frames: input.frames / POOL_FRAMES, ..input }
}

/// The pooled values, and their winners if a backward pass will need them.
pub(crate) fn max_pool(input: &Signal, keep_winners: bool) -> (Vec<f32>, Winners) {
    let width = input.dims.channels;
    // Each tile of the output reads one tile of the input.
    let tile_frames = input.dims.tile_frames() / POOL_FRAMES;
    let (values, positions) =
        pooled_dims(input.dims).store_tiles_of(tile_frames, |clip, frames| {
            let input = input.read(clip, POOL_FRAMES * frames.start..POOL_FRAMES * frames.end);
            let candidates = std::array::from_fn(|frame| {
                Matrix::windows(&input[frame * width..], frames.len(), width, POOL_FRAMES * width)
            });
            let len = frames.len() * width;
            let mut pooled = Scratch::stale(2 * len);
            map_entries(
                candidates,
                Planes { values: &mut pooled, plane_stride: len, row_stride: width },
                #[inline(always)]
                |[a, b, c]| larger(larger((a, tag(0)), (b, tag(1))), (c, tag(2))).into(),
            );
            let mut positions = vec![0; if keep_winners { len } else { 0 }];
            vectorized!(for (position, tag) in positions.iter_mut().zip(&pooled[len..]) {
                *position = tag.to_bits() as u8;
            });
            (pooled.narrowed(0..len), positions)
        });
    (values, Winners { input_dims: input.dims, positions: positions.concat() })
}

impl Winners {
    /// The gradient of the input, given that of the pooled values.
    pub(crate) fn backward<'a>(&'a self, gradient: &'a [f32]) -> Signal<'a> {
        let (width, pooled_dims) = (self.input_dims.channels, pooled_dims(self.input_dims));
        Signal::computed(self.input_dims, move |clip, frames| {
            let windows = frames.start / POOL_FRAMES..frames.end.div_ceil(POOL_FRAMES);
            let whole = windows.start..windows.end.min(pooled_dims.frames);
            let row_stride = POOL_FRAMES * width;
            let mut values = Scratch::stale(windows.len() * row_stride);
            values[whole.len() * row_stride..].fill(0.0);
            if !whole.is_empty() {
                let span = pooled_dims.span(clip, &whole);
                let positions = read_in_order(&self.positions, span.clone());
                let mut tags = Scratch::stale(span.len());
                vectorized!(for (target, &position) in tags.iter_mut().zip(positions) {
                    *target = tag(position);
                });
                map_entries(
                    [Matrix::new(read_in_order(gradient, span), width), Matrix::new(&tags, width)],
                    Planes { values: &mut values, plane_stride: width, row_stride },
                    #[inline(always)]
                    |[gradient, winner]| {
                        let at = |position| if winner == tag(position) { gradient } else { 0.0 };
                        [at(0), at(1), at(2)]
                    },
                );
            }
            let skipped = frames.start % POOL_FRAMES * width;
            values.narrowed(skipped..skipped + frames.len() * width)
        })
    }
}
