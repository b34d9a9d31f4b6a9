//! Tables saved in random ways, and every kind of file damaged at random.

use darboost_corpus::{
    CorpusError, Label, ScoreSource, ScoredTrials, Scores, Source, Split, write_scores,
};
use darboost_fuzz::{Random, cases, replace};
use darboost_tests::miniature;

use crate::{Folder, KEY, MANIFEST, trial};

/// Text with all that means something to a table or a spreadsheet. Only its middle has spaces.
fn awkward(random: &mut Random, number: usize) -> String {
    let letters = ["a", "é", "逗", ",", ";", "|", "\"", "'", "=", "-", "@", "x y", "#"];
    let mut piece = || String::from_iter((0..random.size(0..=4)).map(|_| *random.pick(&letters)));
    format!("{}{number}{}", piece(), piece())
}

fn any_case(random: &mut Random, words: &[&str]) -> String {
    let word = *random.pick(words);
    if random.flag() { word.to_uppercase() } else { word.to_owned() }
}

#[test]
fn a_manifest_reads_the_same_in_any_mix_of_habits() {
    let folder = Folder::new();
    cases(300, |random| {
        let labels = Vec::from_iter((0..random.size(1..=9)).map(|_| random.flag()));
        // Without quotes, rows are split by other code.
        let is_plain = random.flag();
        let id =
            |number| if is_plain { format!("é{number}.wav") } else { awkward(random, number) };
        let ids = Vec::from_iter((0..labels.len()).map(id));

        let mut rows = vec![[any_case(random, &["path", "file"]), any_case(random, &["label"])]];
        for (id, &is_real) in ids.iter().zip(&labels) {
            let real = ["bonafide", "bona-fide", "real", "genuine"];
            let words = if is_real { &real[..] } else { &["spoof", "fake", "deepfake"] };
            rows.push([id.clone(), any_case(random, words)]);
        }
        if random.flag() {
            rows.iter_mut().for_each(|row| row.reverse());
        }
        let separator = *random.pick(&[",", ";", "\t", "|", " "]);
        let mut text = String::from(*random.pick(&["", "\u{feff}"]));
        text += *random.pick(&["", "\n", "Our clips, 2024\n"]);
        for row in rows {
            let quoted = |cell: String| format!("\"{}\"", cell.replace('"', "\"\""));
            text += &row.map(|cell| if is_plain { cell } else { quoted(cell) }).join(separator);
            text += &separator.repeat(random.size(0..=2));
            text += *random.pick(&["\n", "\r\n", "\r", "\n\n", "\r\n \r\n"]);
        }
        let manifest = folder.manifest(&text).unwrap_or_else(|error| panic!("{error}: {text:?}"));
        let found = manifest.trials().iter().map(|it| (&it.id, it.label == Label::Bonafide));
        assert!(found.eq(ids.iter().zip(labels)), "{text:?}");
    });
}

#[test]
fn any_scores_and_names_read_back_exactly() {
    let folder = Folder::new();
    cases(300, |random| {
        let names = [awkward(random, 0)];
        let draw = |number| {
            let label = *random.pick(&[Label::Bonafide, Label::Spoof]);
            trial(&awkward(random, number), label, &[&awkward(random, 0)])
        };
        let trials = Vec::from_iter((0..9).map(draw));
        let score = |_| random.real(-1.0..=1.0) * 10_f64.powf(random.real(-320.0..=308.0));
        let scores = Vec::from_iter(trials.iter().map(score));
        let mut written = Vec::new();
        write_scores(&mut written, &trials, &names, &scores).unwrap();
        let expected = ScoredTrials::new(&trials, &names, &scores).unwrap();
        assert_eq!(folder.scores(written, None).unwrap(), expected);
    });
}

/// Uses all that was read, as `darboost metrics` does.
fn judge(source: &ScoreSource) -> Result<(), CorpusError> {
    let scoring = source.read()?;
    let Scores::Countermeasure(scored) = &scoring.scores else { return Ok(()) };
    let (bonafide, spoof) = scored.by_label();
    assert!(bonafide.iter().chain(&spoof).all(|score| score.is_finite()));
    for subset in scored.subsets() {
        let (bonafide, spoof) = scored.by_label_in(subset);
        assert!(bonafide.len() + spoof.len() <= scored.n_trials());
    }
    for group in scored.breakdown() {
        assert!(!group.spoof.is_empty() && group.spoof.is_sorted());
        scoring.asv.as_ref().map(|asv| asv.scores(scored.scope().subset.as_deref(), Some(&group)));
    }
    scoring.description.map_or(Ok(()), |it| it.write_submission(Vec::new(), scored))
}

#[test]
fn fuzzed_tables_are_read_or_refused_in_every_role() {
    let folder = Folder::new();
    let labelled = "a - bonafide 1.5\nb A1 spoof 0.25\nc A2 spoof -2\n";
    let speakers = "spk\tfilename\tcm-score\tasv-score\tsasv-score\ns\ta\t1\t-\t2\nt\ta\t0\t-\t1\n";
    let samples = [
        MANIFEST,
        KEY,
        labelled,
        speakers,
        "a 1.5\nb 0.25\nc -2\n",
        "id;label;score;channel\na;real;1,5;clean\nb;fake;2;\"a;b\"\n",
        "id,label,score,in_subsets,scored_on,n_missing\na,real,1,x y,c:x,2\nb,fake,2,x,c:x,2\n",
        "bonafide target 5\nbonafide nontarget 1\nA1 spoof 3\n",
        "spk filename cm-label asv-label\ns a bonafide target\nt a bonafide nontarget\n",
        "asv_score,cm_score,sasv_label\n1,2,1\n0,1,2\n3,0,0\n",
    ];
    let [key, labelled, speakers] = [("key", KEY), ("labelled", labelled), ("speakers", speakers)]
        .map(|(name, text)| folder.save(name, text));
    let path = folder.0.path().join("fuzzed");
    let roles = [
        (&path, None, None),
        (&path, Some(&key), None),
        (&labelled, Some(&path), None),
        (&speakers, Some(&path), None),
        (&labelled, None, Some(&path)),
    ];
    let sources = roles.map(|(scores, key, asv)| ScoreSource {
        scores: scores.clone(),
        key: key.cloned(),
        asv: asv.cloned(),
        ..ScoreSource::default()
    });
    darboost_fuzz::text(300, &samples.map(str::as_bytes), |bytes| {
        replace(&path, &bytes);
        let opened = Source::new(&path).open(&Split::ALL).map(drop);
        let outcomes = Vec::from_iter(sources.iter().map(judge).chain([opened]));
        for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            assert!(error.to_string().contains(folder.0.path().to_str().unwrap()), "{error}");
        }
        outcomes.iter().any(Result::is_ok)
    });
}

#[test]
fn fuzzed_descriptions_and_lists_are_read_or_refused() {
    for name in ["asvspoof2021-la", "ctrsvdd", "envsdd-tta"] {
        let folder = Folder::new();
        let root = folder.0.path();
        miniature::write(name, root).unwrap();
        let text = darboost_corpus::Description::text(name).unwrap();
        let description = folder.save("own.toml", text);
        let corpus = Some(description.to_str().unwrap().to_owned());
        let source = Source { corpus: corpus.clone(), ..Source::new(root) };
        let eval = source.survey().unwrap().listings.pop().unwrap();
        let rows = eval.trials.iter().zip(0..).map(|(it, score)| format!("{} {score}\n", it.id));
        let scores = folder.save("scores.txt", String::from_iter(rows));
        let key = Some(eval.path.clone());
        let scores = ScoreSource { scores, key, corpus, ..ScoreSource::default() };
        for path in [&description, &eval.path] {
            let sound = std::fs::read(path).unwrap();
            darboost_fuzz::text(50, &[&sound], |bytes| {
                replace(path, &bytes);
                source.survey().is_ok() & judge(&scores).is_ok()
            });
            replace(path, &sound);
        }
    }
}
