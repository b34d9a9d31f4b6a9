//! WAV headers, restated in the one form that Symphonia accepts.
//!
//! It refuses RF64, and A-law and mu-law files whose format chunk is not exactly 18 bytes long,
//! and most codecs in the extensible form. The samples of all these are ordinary, so it is given a
//! new header in front of them.

use std::io::{Cursor, Read, Seek};

use crate::{AudioErrorKind, bytes::read_array, unsupported};

/// A chunk length that means "see the `ds64` chunk" or, without one, "to the end of the file".
const UNSTATED: u32 = u32::MAX;
// Format tags.
const PCM: u16 = 0x1;
const MICROSOFT_ADPCM: u16 = 0x2;
const FLOAT: u16 = 0x3;
const A_LAW: u16 = 0x6;
const MU_LAW: u16 = 0x7;
const IMA_ADPCM: u16 = 0x11;
const EXTENSIBLE: u16 = 0xfffe;
/// The extensible form names its codec by a GUID here: a format tag, then [`GUID_TAIL`].
const GUID_AT: usize = 24;
const GUID_TAIL: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
/// The fields that every format chunk starts with.
const COMMON_FORMAT_BYTES: usize = 16;
const BLOCK_BYTES_AT: usize = 12;
/// Far more than any format chunk holds.
const MAX_FORMAT_BYTES: u64 = 1 << 16;

/// Whether a file that starts like this is WAV or one of its 64-bit forms.
pub(crate) fn is_wave(start: &[u8]) -> bool {
    matches!(start.first_chunk(), Some(b"RIFF" | b"RF64" | b"BW64"))
        && start.get(8..12) == Some(b"WAVE")
}

/// The file as a plain WAV stream, and its samples per channel if that stream cannot state them.
pub(crate) fn restate(
    mut file: impl Read + Seek,
) -> Result<(impl Read, Option<u64>), AudioErrorKind> {
    read_array::<12>(&mut file)?;
    let (mut format, mut long_data_bytes) = (Vec::new(), None);
    let short_data_bytes = loop {
        let id = read_array(&mut file)?;
        let n_bytes = u32::from_le_bytes(read_array(&mut file)?);
        let n_read = match &id {
            b"data" => break n_bytes,
            b"fmt " => {
                format.clear();
                let n_wanted = MAX_FORMAT_BYTES.min(n_bytes.into());
                file.by_ref().take(n_wanted).read_to_end(&mut format)?
            }
            b"ds64" if n_bytes >= 16 => {
                let _riff_bytes = read_array::<8>(&mut file)?;
                // A writer that cannot seek back leaves zero here.
                long_data_bytes =
                    Some(u64::from_le_bytes(read_array(&mut file)?)).filter(|&n| n > 0);
                16
            }
            _ => 0,
        };
        // Chunks are padded to an even length.
        file.seek_relative(i64::from(n_bytes) + i64::from(n_bytes % 2) - n_read as i64)?;
    };
    let data_bytes =
        if short_data_bytes == UNSTATED { long_data_bytes } else { Some(short_data_bytes.into()) };

    let block_bytes = mend(&mut format)?;
    let stated_bytes = data_bytes.and_then(|n| u32::try_from(n).ok()).unwrap_or(UNSTATED);
    let header = [
        b"RIFF".as_slice(),
        &UNSTATED.to_le_bytes(),
        b"WAVEfmt ",
        &(format.len() as u32).to_le_bytes(),
        &format,
        b"data",
        &stated_bytes.to_le_bytes(),
    ];
    let long_samples = data_bytes
        .filter(|_| stated_bytes == UNSTATED)
        .and_then(|n_bytes| n_bytes.checked_div(block_bytes.into()));
    let samples = file.take(data_bytes.unwrap_or(u64::MAX));
    Ok((Cursor::new(header.concat()).chain(samples), long_samples))
}

/// Gives the format chunk the length that its codec should have, and returns the size of a block.
fn mend(format: &mut Vec<u8>) -> Result<u16, AudioErrorKind> {
    let Some(common) = format.first_chunk::<COMMON_FORMAT_BYTES>().copied() else {
        return Err(AudioErrorKind::Malformed("no format in front of the samples".to_owned()));
    };
    let field = |at: usize| u16::from_le_bytes([common[at], common[at + 1]]);
    let is_extensible = field(0) == EXTENSIBLE;
    let tag = tag_in_guid(format).filter(|_| is_extensible).unwrap_or(field(0));
    // Symphonia insists on the length of the extension, and does not read what is in it.
    let extension_bytes: u16 = match tag {
        A_LAW | MU_LAW => 0,
        IMA_ADPCM if is_extensible => 2,
        MICROSOFT_ADPCM if is_extensible => 32,
        PCM | FLOAT | IMA_ADPCM | MICROSOFT_ADPCM | EXTENSIBLE => return Ok(field(BLOCK_BYTES_AT)),
        _ => return Err(unsupported::wave_codec(tag)),
    };
    *format = [&tag.to_le_bytes(), &common[2..], &extension_bytes.to_le_bytes()].concat();
    format.resize(format.len() + usize::from(extension_bytes), 0);
    Ok(field(BLOCK_BYTES_AT))
}

fn tag_in_guid(format: &[u8]) -> Option<u16> {
    let (tag, tail) = format.get(GUID_AT..)?.split_first_chunk()?;
    tail.starts_with(GUID_TAIL).then_some(u16::from_le_bytes(*tag))
}
