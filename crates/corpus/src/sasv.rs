//! Scores of spoofing-aware speaker verification (SASV), as in the second track of ASVspoof 5.

use crate::{
    CorpusError, RowError, SpeakerScores,
    asv::{ASV_LABEL, ASV_SCORE, Speaker},
    columns,
    score_file::{parse_number, parse_scores},
    table::Table,
    text::{Layout, Text},
};

const CLAIMED_SPEAKER: &[&str] = &["spk", "speaker", "tar_spk_anon"];
const SASV_SCORE: &[&str] = &["sasv-score"];
const CM_SCORE: &[&str] = &["cm-score"];
/// What a system without separate scores writes in their columns.
const NO_SCORE: &str = "-";

/// Trials that each claim a speaker, with up to three scores. The file is one of these:
///
/// | Form | Key |
/// |---|---|
/// | A header with `spk`, `filename`, `sasv-score`, and optionally `cm-score` and `asv-score` | needed |
/// | A header with `asv_score`, `cm_score` and `sasv_label`: 1 target, 2 non-target, 0 spoof | not read |
/// | Rows of `speaker id score label` | not read |
///
/// The key has a header with `spk`, `filename` and `asv-label`, or rows of
/// `speaker id gender attack label`. It is joined by speaker and id, and must be scored in full.
#[derive(Debug, Clone, PartialEq)]
pub struct SasvTrials {
    /// The scores of the whole system.
    pub sasv: Option<SpeakerScores>,
    /// Those of its countermeasure.
    pub countermeasure: Option<SpeakerScores>,
    /// Those of its speaker verification.
    pub asv: Option<SpeakerScores>,
}

impl SasvTrials {
    pub(crate) fn is_form_of(text: &Text) -> bool {
        text.has_layout(&ScoresLayout)
    }

    pub(crate) fn parse(scores: Text, key: Option<Text>) -> Result<Self, CorpusError> {
        let table = Table::parse(scores, &ScoresLayout)?;
        let speakers = match (table.column(ASV_LABEL), key) {
            (Some(column), _) => Speaker::of_column(&table, column)?,
            (None, Some(key)) => join(&table, &Table::parse(key, &KeyLayout)?)?,
            (None, None) => return Err(CorpusError::KeyNeeded { path: table.path().to_owned() }),
        };
        let id = table.column(columns::PATH);
        let name = |row| {
            id.map_or_else(|| format!("trial {}", row + 1), |id| table.cell(row, id).to_owned())
        };
        let scores_in = |names| {
            let is_given = |&column: &usize| {
                (0..table.n_rows()).any(|row| table.cell(row, column) != NO_SCORE)
            };
            let Some(column) = table.column(names).filter(is_given) else { return Ok(None) };
            let scores = parse_scores(&table, column, name)?;
            Ok::<_, CorpusError>(Some(SpeakerScores::of(speakers.iter().copied().zip(scores))))
        };
        Ok(Self {
            sasv: scores_in(SASV_SCORE)?,
            countermeasure: scores_in(CM_SCORE)?,
            asv: scores_in(ASV_SCORE)?,
        })
    }
}

/// Who is speaking in each row of `scores`.
fn join(scores: &Table, key: &Table) -> Result<Vec<Speaker>, CorpusError> {
    let pairs = |table: &Table| -> Result<Vec<String>, CorpusError> {
        let columns = [table.require(CLAIMED_SPEAKER)?, table.require(columns::PATH)?];
        Ok((0..table.n_rows()).map(|row| columns.map(|it| table.cell(row, it)).join(" ")).collect())
    };
    let (score_pairs, key_pairs) = (pairs(scores)?, pairs(key)?);
    let (scored, known) =
        rayon::join(|| scores.index(|row| &score_pairs[row]), || key.index(|row| &key_pairs[row]));
    let (scored, known) = (scored?, known?);
    let speakers = Speaker::of_column(key, key.require(ASV_LABEL)?)?;
    let speaker = |(row, pair): (usize, &String)| match known.get(pair) {
        Some(key_row) => Ok(speakers[key_row]),
        None => Err(scores
            .error(row, RowError::NotInKey { id: pair.clone(), example: key_pairs[0].clone() })),
    };
    let joined = score_pairs.iter().enumerate().map(speaker).collect::<Result<_, _>>()?;
    match key_pairs.iter().find(|pair| scored.get(pair).is_none()) {
        None => Ok(joined),
        Some(pair) => Err(CorpusError::MissingScores {
            path: scores.path().to_owned(),
            key: key.path().to_owned(),
            id: pair.clone(),
            count: key.n_rows() - scores.n_rows(),
        }),
    }
}

struct ScoresLayout;

impl Layout for ScoresLayout {
    fn expected(&self) -> String {
        "a header with the column `sasv-score`".to_owned()
    }

    fn is_header(&self, fields: &[&str]) -> bool {
        columns::has_all(fields, &[SASV_SCORE])
            || columns::has_all(fields, &[ASV_SCORE, CM_SCORE, ASV_LABEL])
    }

    fn implied_header(&self, fields: &[&str], is_below_title: bool) -> Option<Vec<&str>> {
        let [_, _, score, label] = fields else { return None };
        let is_first =
            parse_number(score).is_some() && Speaker::parse(label).is_ok() && !is_below_title;
        is_first.then(|| vec!["", "id", SASV_SCORE[0], ASV_LABEL[0]])
    }
}

struct KeyLayout;

impl Layout for KeyLayout {
    fn expected(&self) -> String {
        "a header with the columns `spk`, `filename` and `asv-label`, or rows of \
         `speaker id gender attack label`"
            .to_owned()
    }

    fn is_header(&self, fields: &[&str]) -> bool {
        columns::has_all(fields, &[CLAIMED_SPEAKER, columns::PATH, ASV_LABEL])
    }

    fn implied_header(&self, fields: &[&str], is_below_title: bool) -> Option<Vec<&str>> {
        let [_, _, _, _, label] = fields else { return None };
        (Speaker::parse(label).is_ok() && !is_below_title)
            .then(|| vec![CLAIMED_SPEAKER[0], "id", "", "", ASV_LABEL[0]])
    }
}
