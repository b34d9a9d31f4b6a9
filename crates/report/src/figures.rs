//! The page's figures. A run folder that lacks a file loses only what is drawn from that file.

mod clips;
mod det;
mod learned;
mod results;
mod sheet;
mod training;

pub use self::sheet::spectrograms;
use crate::Report;
use crate::comparison::baseline;
use crate::document::{Block, Figure, LegendEntry, distinct};
use crate::plot::{Colour, Palette, Svg, hex};

/// More would bury the page, as when a whole disk is unmounted.
const MAX_GAPS_LISTED: usize = 3;

pub(crate) struct Figures<'a> {
    report: &'a Report,
    palette: Palette<'a>,
}

impl<'a> Figures<'a> {
    pub(crate) fn new(report: &'a Report) -> Self {
        let names = distinct(report.runs.iter().map(|run| run.augmentation.as_str()));
        Self { report, palette: Palette::new(baseline(&names), names) }
    }
}

/// Figures that are shown together, and why any are missing.
#[derive(Default)]
struct Panel {
    figures: Vec<Figure>,
    gaps: Vec<String>,
}

impl Panel {
    fn add(&mut self, caption: String, svg: Svg, legend: Vec<LegendEntry>) {
        let svg = self.keep(svg);
        self.figures.extend(svg.map(|svg| Figure { caption, svg, legend, audio: None }));
    }

    /// The value, or else a gap. Errors name their files.
    fn keep<T>(&mut self, outcome: Result<T, impl ToString>) -> Option<T> {
        outcome.map_err(|error| self.gaps.push(error.to_string())).ok()
    }

    fn into_blocks(self) -> Vec<Block> {
        let listed = self.gaps.iter().take(MAX_GAPS_LISTED);
        let mut blocks =
            Vec::from_iter(listed.map(|it| Block::Warning(format!("Not drawn: {it}"))));
        if let more @ 1.. = self.gaps.len() - blocks.len() {
            blocks.push(Block::Warning(format!("Not drawn: {more} more.")));
        }
        blocks.push(Block::Figures(self.figures));
        blocks
    }
}

fn legend_entry(name: impl ToString, colour: Colour) -> LegendEntry {
    LegendEntry { name: name.to_string(), colour: hex(colour) }
}
