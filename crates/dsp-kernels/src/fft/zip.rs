//! The one shuffle that the FFT needs. Compilers do not find it by themselves.

use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

pub(super) trait Zip: Simd {
    /// Takes a lane from either vector in turn, or with `INVERSE` undoes that.
    #[inline(always)]
    fn zip<const INVERSE: bool>(self, vectors: [Self::f32s; 2]) -> [Self::f32s; 2] {
        let mut zipped = vectors;
        let (source, target): (&[f32], &mut [f32]) =
            (cast_slice(&vectors), cast_slice_mut(&mut zipped));
        for (lane, target) in target.iter_mut().enumerate() {
            *target = source[source_lane::<INVERSE>(lane, Self::F32_LANES)];
        }
        zipped
    }
}

/// Where a lane of the result comes from. Lanes are counted through both vectors.
#[inline(always)]
const fn source_lane<const INVERSE: bool>(lane: usize, lanes: usize) -> usize {
    if INVERSE { lane % lanes * 2 + lane / lanes } else { lane % 2 * lanes + lane / 2 }
}

impl Zip for pulp::Scalar128b {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256, __m512, __m512i};

    use pulp::cast;
    use pulp::x86::{V3, V4};

    use super::{Zip, source_lane};

    impl Zip for V4 {
        #[inline(always)]
        fn zip<const INVERSE: bool>(self, vectors: [Self::f32s; 2]) -> [Self::f32s; 2] {
            let [low, high]: [__m512i; 2] = cast(
                const {
                    let (mut sources, mut lane) = ([0; 32], 0);
                    while lane < sources.len() {
                        sources[lane] = source_lane::<INVERSE>(lane, 16) as u32;
                        lane += 1;
                    }
                    sources
                },
            );
            let ([a, b], avx): ([__m512; 2], _) = (cast(vectors), self.avx512f);
            cast([avx._mm512_permutex2var_ps(a, low, b), avx._mm512_permutex2var_ps(a, high, b)])
        }
    }

    impl Zip for V3 {
        #[inline(always)]
        fn zip<const INVERSE: bool>(self, vectors: [Self::f32s; 2]) -> [Self::f32s; 2] {
            let ([mut a, mut b], avx): ([__m256; 2], _) = (cast(vectors), self.avx);
            if !INVERSE {
                (a, b) = (avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b));
            }
            (a, b) = (
                avx._mm256_permute2f128_ps::<0x20>(a, b),
                avx._mm256_permute2f128_ps::<0x31>(a, b),
            );
            if INVERSE {
                (a, b) = (avx._mm256_shuffle_ps::<0x88>(a, b), avx._mm256_shuffle_ps::<0xdd>(a, b));
            }
            cast([a, b])
        }
    }
}
