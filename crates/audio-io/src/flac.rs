//! FLAC headers, restated in the one form that Symphonia accepts, and frames that it drops.
//!
//! Encoders get the minimum block size wrong: some write 0, and some count the short last block.
//! libFLAC ignores that field, where Symphonia takes it to say how the frames are numbered.

use std::io::{Cursor, Read, Seek};

use symphonia::core::packet::Packet;

use crate::{AudioErrorKind, bytes::read_array};

const SIGNATURE: &[u8] = b"fLaC";
/// The top bit of a metadata block's first byte. The others give its type.
const LAST_BLOCK_FLAG: u8 = 0x80;
/// The length of the block of type 0, which describes the stream (RFC 9639, section 8.2).
const INFO_BYTES: u8 = 34;
/// That block starts with the least and greatest block size, and the same for frames.
const SIZES_BYTES: usize = 10;
const MIN_BLOCK_SAMPLES: u16 = 16;
/// How a frame starts if its stream's blocks vary in size.
const VARIABLE_SYNC: [u8; 2] = [0xff, 0xf9];

/// Whether a file that starts like this is FLAC, with the stream's description in its place.
pub(crate) fn is_flac(start: &[u8]) -> bool {
    matches!(start.strip_prefix(SIGNATURE), Some([0 | LAST_BLOCK_FLAG, 0, 0, INFO_BYTES, ..]))
}

/// The first `n_bytes` of the file, with a mended description and no other metadata.
pub(crate) fn restate(
    mut file: impl Read + Seek,
    n_bytes: u64,
) -> Result<impl Read, AudioErrorKind> {
    let [.., mut flags, _, _, _] = read_array::<8>(&mut file)?;
    let info = read_array::<{ INFO_BYTES as usize }>(&mut file)?;
    while flags & LAST_BLOCK_FLAG == 0 {
        let [kind, high, middle, low] = read_array(&mut file)?;
        file.seek_relative(u32::from_be_bytes([0, high, middle, low]).into())?;
        flags = kind;
    }
    let sync = read_array::<2>(&mut file)?;

    let stated = u16::from_be_bytes([info[2], info[3]]);
    let greatest = if stated > MIN_BLOCK_SAMPLES { stated } else { u16::MAX };
    let least = if sync == VARIABLE_SYNC { MIN_BLOCK_SAMPLES } else { greatest };
    let header = [
        SIGNATURE,
        &[LAST_BLOCK_FLAG, 0, 0, INFO_BYTES],
        &least.to_be_bytes(),
        &greatest.to_be_bytes(),
        // The sizes of frames are unknown.
        &[0; 6],
        &info[SIZES_BYTES..],
        &sync,
    ];
    let n_left = n_bytes.saturating_sub(file.stream_position()?);
    Ok(Cursor::new(header.concat()).chain(file.take(n_left)))
}

/// Notices a frame that Symphonia has passed over, as it does when a checksum is wrong. The count
/// of samples would show that only at the end, and only if the header has one.
pub(crate) struct FrameOrder {
    /// What Symphonia multiplies a frame's number by.
    block_samples: u64,
    /// The latest that the next frame may start, unless a stream may start anywhere.
    next_start: Option<u64>,
}

impl FrameOrder {
    /// A stream of unstated length may be the capture of a broadcast.
    pub(crate) fn new(block_samples: u64, has_length: bool) -> Self {
        Self { block_samples, next_start: has_length.then_some(0) }
    }

    pub(crate) fn check(&mut self, packet: &Packet) -> Result<(), AudioErrorKind> {
        let start = packet.pts.get().unsigned_abs();
        if self.next_start.is_some_and(|latest| start > latest) {
            return Err(AudioErrorKind::Malformed("a FLAC frame is damaged".to_owned()));
        }
        let is_variable = packet.data.starts_with(&VARIABLE_SYNC);
        let step = if is_variable { packet.dur.get() } else { self.block_samples };
        self.next_start = Some(start + step);
        Ok(())
    }
}
