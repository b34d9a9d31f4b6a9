//! Published figures, with ours beside them.

use crate::comparison::Comparison;
use crate::document::{Block, MISSING, Rank, Row, Section, Table};
use crate::published::{Column, Method, PaperTable, System, origin};
use crate::spread::show;
use crate::{Corpus, Report};

const KEY: &str = "Ours: mean ± standard deviation over seeds, with their number in brackets. \
    Lower is better.";

/// A section for each published table.
pub(crate) fn beside_published(report: &Report, comparisons: &[Comparison]) -> Vec<Section> {
    let tables = report.published.iter().flat_map(|published| &published.tables);
    tables.map(|table| section(table, report, comparisons)).collect()
}

/// What others have published on `corpus`.
pub(super) fn other_systems(report: &Report, corpus: &Corpus) -> Option<Section> {
    let systems = report.published.iter().flat_map(|it| it.systems.get(&corpus.name)).flatten();
    let row = |System { name, eer, second_hand }: &System| {
        Row::published(vec![name.clone(), origin(*second_hand), format!("{eer:.2}")])
    };
    let rows = Vec::from_iter(systems.map(row));
    let header = ["System", "Figures", "EER"].map(String::from).into();
    (!rows.is_empty()).then(|| Section {
        heading: format!("Published EER in % of other systems on {}", corpus.name),
        rank: Rank::Detail,
        blocks: vec![Block::Table(Table { header, rows, label_columns: 2 })],
    })
}

fn section(table: &PaperTable, report: &Report, comparisons: &[Comparison]) -> Section {
    let columns = Vec::from_iter(table.columns.iter().map(|it| Matched::new(it, comparisons)));
    let mut header = vec!["Method".to_owned(), "Figures".to_owned()];
    header.extend(columns.iter().map(|column| column.heading(report)));

    let mut rows = Vec::new();
    for Method { name, augmentation } in &table.rows {
        let ours = columns.iter().map(|column| column.ours(augmentation));
        rows.push(Row::ours([name.clone(), "ours".to_owned()].into_iter().chain(ours).collect()));
        if table.columns.iter().any(|column| column.figures.contains_key(augmentation)) {
            let theirs = columns.iter().map(|column| column.theirs(augmentation));
            let labels = [String::new(), origin(table.second_hand)];
            rows.push(Row::published(labels.into_iter().chain(theirs).collect()));
        }
    }

    let mut blocks = vec![
        Block::Table(Table { header, rows, label_columns: 2 }),
        Block::Text(format!("{KEY} Published: {}.", table.source)),
    ];
    blocks.extend(table.notes.iter().cloned().map(Block::Text));
    Section { heading: table.title.clone(), rank: Rank::Main, blocks }
}

/// A published column, with our results for its corpus and detector if there are any.
struct Matched<'a> {
    column: &'a Column,
    comparison: Option<&'a Comparison<'a>>,
}

impl<'a> Matched<'a> {
    /// Of several, it takes the first that has all its audio, untrimmed.
    fn new(column: &'a Column, comparisons: &'a [Comparison<'a>]) -> Self {
        let candidates = comparisons.iter().filter(|comparison| {
            comparison.sample.result.corpus.name == column.corpus
                && comparison.groups.iter().any(|group| group.backbone == column.detector)
        });
        let comparison = candidates.min_by_key(|it| !it.sample.result.comparability().is_empty());
        Self { column, comparison }
    }

    fn heading(&self, report: &Report) -> String {
        let Column { name, corpus, detector, metric, .. } = self.column;
        let trials = match self.comparison.map(|comparison| comparison.sample.result) {
            Some(result) if result.corpus.synthetic => format!("{} (synthetic)", result.scope()),
            Some(result) => result.scope(),
            None if report.absent.iter().any(|it| it.name == *corpus) => "corpus absent".to_owned(),
            None => "no run".to_owned(),
        };
        // The page breaks the lines, and Markdown has spaces there.
        format!("{name}\n{},\n{detector},\n{}", metric.name(), trials.replace(" (", "\n("))
    }

    fn decimals(&self) -> usize {
        self.column.decimals.map_or(self.column.metric.decimals(), usize::from)
    }

    fn ours(&self, augmentation: &str) -> String {
        let Column { detector, metric, .. } = self.column;
        let group = self.comparison.and_then(|it| it.group(detector, augmentation));
        let spread = group.and_then(|group| group.spread(|evaluation| metric.of(evaluation)));
        let seeds = spread.map(|spread| format!(" ({})", spread.count));
        show(spread, self.decimals()) + &seeds.unwrap_or_default()
    }

    fn theirs(&self, augmentation: &str) -> String {
        let figure = self.column.figures.get(augmentation);
        figure.map_or(MISSING.to_owned(), |figure| format!("{figure:.0$}", self.decimals()))
    }
}
