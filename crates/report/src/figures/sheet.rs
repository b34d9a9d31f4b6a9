//! Spectrograms side by side, as a picture of its own.

use darboost_audio_io::SAMPLE_RATES_HZ;

use super::clips::figure;
use crate::Error;
use crate::plot::Svg;

const COLUMNS: usize = 2;
/// In pixels. A chart keeps its own proportions inside.
const CELL: [usize; 2] = [380, 218];
const TITLE_PIXELS: usize = 22;

/// An SVG file with the spectrogram of each titled clip, drawn as in `report.html`.
///
/// # Errors
///
/// If a clip is empty, or the rate is not one of audio.
pub fn spectrograms(clips: &[(&str, Vec<f32>)], sample_rate_hz: u32) -> Result<String, Error> {
    sheet(clips, sample_rate_hz).map_err(|cause| Error::Picture(cause.to_string()))
}

fn sheet(clips: &[(&str, Vec<f32>)], sample_rate_hz: u32) -> Svg {
    if !SAMPLE_RATES_HZ.contains(&sample_rate_hz) || clips.iter().any(|clip| clip.1.is_empty()) {
        return Err(format!("each clip needs samples, at a rate in {SAMPLE_RATES_HZ:?} Hz").into());
    }
    let [width, height] = CELL;
    let row_pixels = TITLE_PIXELS + height;
    let (sheet_width, sheet_height) = (COLUMNS * width, clips.len().div_ceil(COLUMNS) * row_pixels);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{sheet_width}" height="{sheet_height}">
<rect width="100%" height="100%" fill="white"/>
"#
    );
    for (index, (title, samples)) in clips.iter().enumerate() {
        let chart = figure(samples, sample_rate_hz, String::new())?.svg;
        let (_, unsized_chart) = chart.split_once(" viewBox").ok_or("a chart has no viewBox")?;
        let (x, y) = (index % COLUMNS * width, index / COLUMNS * row_pixels + TITLE_PIXELS);
        svg += &format!(
            r#"<text x="{}" y="{y}" text-anchor="middle" font-family="sans-serif" font-size="14">{}</text>
<svg x="{x}" y="{y}" width="{width}" height="{height}" viewBox{unsized_chart}"#,
            x + width / 2,
            minijinja::HtmlEscape(title),
        );
    }
    Ok(svg + "</svg>\n")
}
