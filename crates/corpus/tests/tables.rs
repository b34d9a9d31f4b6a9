//! Manifests, keys and score files, through the public API.
#![cfg(test)]

mod random;

use std::path::{Path, PathBuf};

use darboost_corpus::{CorpusError, Label, Manifest, ScoredTrials, Split, Trial, write_scores};
use tempfile::TempDir;

const MANIFEST: &str = "path,label,split,attack\n\
    a.wav,bonafide,train,-\n\
    voix/é b.wav,bonafide,eval,-\n\
    \"c,1.wav\",spoof,eval,vits\n";
const KEY: &str = "id,label\na,real\nb,fake\nc,fake\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn save(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        darboost_fuzz::replace(&path, bytes.as_ref());
        path
    }

    fn manifest(&self, bytes: impl AsRef<[u8]>) -> Result<Manifest, CorpusError> {
        Manifest::open(&self.save("manifest.csv", bytes))
    }

    fn scores(
        &self,
        scores: impl AsRef<[u8]>,
        key: Option<&str>,
    ) -> Result<ScoredTrials, CorpusError> {
        let key = key.map(|key| self.save("key.csv", key));
        ScoredTrials::read(&self.save("scores.txt", scores), key.as_deref())
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, CorpusError>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

fn trial(id: &str, label: Label, conditions: &[&str]) -> Trial {
    let conditions = conditions.iter().map(|&value| value.to_owned()).collect();
    Trial { id: id.to_owned(), path: id.into(), label, split: None, conditions }
}

#[test]
fn a_folder_stands_for_its_manifest() {
    let folder = Folder::new();
    let path = folder.save("manifest.csv", MANIFEST);
    let manifest = Manifest::open(folder.0.path()).unwrap();
    assert_eq!(manifest.path(), path);
    assert_eq!(manifest.condition_names(), ["attack"]);
    assert!(manifest.has_splits());
    let expected = Trial {
        path: folder.0.path().join("c,1.wav"),
        split: Some(Split::Eval),
        ..trial("c,1.wav", Label::Spoof, &["vits"])
    };
    assert_eq!(manifest.split(Split::Eval).unwrap()[1], expected);
    assert_refused(manifest.split(Split::Dev), "manifest.csv has no dev trials");
}

#[test]
fn paths_may_be_absolute_or_use_backslashes() {
    let folder = Folder::new();
    let manifest = folder.manifest("/data/a.wav,real\nclips\\b.wav,fake\n").unwrap();
    assert!(!manifest.has_splits());
    let [a, b] = manifest.trials() else { panic!("expected two trials") };
    assert_eq!(a.path, Path::new("/data/a.wav"));
    assert_eq!((b.id.as_str(), &b.path), ("clips\\b.wav", &folder.0.path().join("clips/b.wav")));
}

#[test]
fn accents_find_their_files_and_scores_in_either_unicode_form() {
    let (composed, decomposed) = ("\u{e9}", "e\u{301}");
    let folder = Folder::new();
    std::fs::create_dir(folder.0.path().join(composed)).unwrap();
    folder.save(&format!("{composed}/{decomposed}.wav"), "found");
    for (listed, scored) in [(composed, decomposed), (decomposed, composed)] {
        let key = format!("path,label\n{listed}/{listed}.wav,real\nb.wav,fake\n");
        let manifest = folder.manifest(&key).unwrap();
        assert_eq!(std::fs::read(&manifest.trials()[0].path).unwrap(), b"found");
        let scores = format!("{scored}\\{scored}.wav 2\n./b.wav 1\n");
        assert_eq!(folder.scores(scores, Some(&key)).unwrap().by_label(), (vec![2.0], vec![1.0]));
    }
}

#[test]
fn a_spelling_that_fits_two_trials_names_neither() {
    let (key, scores) = ("id,label\na/b,real\na\\b,fake\n", "./a/b 2\na/b 1\n");
    let error = Folder::new().scores(scores, Some(key)).unwrap_err().to_string();
    assert!(error.contains("`./a/b` is not in the key"), "{error}");
}

#[test]
fn conditions_that_differ_in_letter_case_are_one() {
    let scores = "id,label,score,city\na,real,1,-\nb,fake,2,Évry\nc,fake,3,éVRY\n";
    let groups = Folder::new().scores(scores, None).unwrap().breakdown();
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!((&*group.value, &*group.spoof), ("Évry", &[2.0, 3.0][..]));
}

#[test]
fn manifests_read_the_same_however_they_were_saved() {
    let separated_by =
        |separator| MANIFEST.replace(',', separator).replace(&format!("c{separator}1"), "c,1");
    let texts = [
        format!("\u{feff}{MANIFEST}"),
        MANIFEST.replace('\n', "\r\n"),
        MANIFEST.replace('\n', "\r"),
        MANIFEST.replace('\n', "\n\n,,,\n  \n"),
        MANIFEST.replace('\n', ",,\n"),
        MANIFEST.trim_end().to_owned(),
        separated_by("\t"),
        separated_by(";").replace('"', ""),
        separated_by(", "),
        format!("Our clips: path and label, 2024\n\n{MANIFEST}"),
        MANIFEST.replace("path,label,split,attack", "File Name,LABEL,Split,Attack"),
        MANIFEST
            .replace("bonafide", "Bona-Fide")
            .replace("spoof", "DEEPFAKE")
            .replace("eval", "Test"),
        MANIFEST.replace("voix/", "\u{feff}path,label,split,attack\nvoix/"),
        MANIFEST.replace("voix/", "path,label,split,attack\nvoix/"),
    ];
    let utf16 = "\u{feff}".encode_utf16().chain(MANIFEST.encode_utf16());
    let encoded = [
        utf16.clone().flat_map(u16::to_le_bytes).collect(),
        utf16.flat_map(u16::to_be_bytes).collect(),
    ];

    let folder = Folder::new();
    let clean = folder.manifest(MANIFEST).unwrap();
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let shown = String::from_utf8_lossy(&bytes);
        let manifest = folder.manifest(&bytes).unwrap_or_else(|error| panic!("{error}: {shown:?}"));
        assert_eq!(manifest.trials(), clean.trials(), "{shown:?}");
        assert_eq!(manifest.condition_names(), clean.condition_names(), "{shown:?}");
    }
}

#[test]
fn faulty_manifests_name_the_line_and_cause() {
    let cases: [(&[u8], &str); 16] = [
        (b"", "manifest.csv lists no trials"),
        (b"path,label\n", "lists no trials"),
        (b"\npath,kind\na,real\n", "line 2: expected a header"),
        (b"path,label,Label\na,real,fake\n", "line 1: two columns are named `label`"),
        (b"path,label\r\n\r\na,1\r\n", "manifest.csv, line 3: the label `1` could mean either"),
        (b"path,label\na\n", "line 2: the label is empty"),
        (b"a,0\n", "line 1: the label `0` could mean either"),
        (b"path,label\ra,real\rb,maybe\r", "line 3: the label `maybe`"),
        (b"path,label,split\na,real,holdout\n", "line 2: the split `holdout`"),
        (b"path,label\na,real\na,fake\n", "line 3: `a` is listed twice"),
        (b"path,label\nx/a,real\n.\\x\\a,fake\n", "line 3: `x/a` is listed twice"),
        (b"PK\x03\x04\x14\0", "line 1: this is not a text file"),
        (b"path,label\n,real\n", "line 2: the path or id is empty"),
        (b"path,label\na,b.wav,real\n", "line 2: found 3 fields where the table has 2"),
        (b"path,label,note\na,real,\"x\nb,fake,y\n", "line 2: a quote opens here"),
        (b"path,label\n\xe9.wav,real\n", "line 2: this is not UTF-8"),
    ];
    for (bytes, expected) in cases {
        assert_refused(Folder::new().manifest(bytes), expected);
    }
    assert_refused(Manifest::open(Folder::new().0.path()), "manifest.csv");
}

#[test]
fn every_score_format_joins_by_id() {
    let formats = [
        "c -2\na 1.5\nb 0.25\n",
        "c,-2\na,1.5\nb,0.25\n",
        "Exported scores\n\nc,\u{2212}2\na,1.5\nb,0.25\n",
        "c|-2\na|1.5\nb|0.25\n",
        "c;-2\na;1,5\nb;0,25\n",
        "  c    -2e0\n  a    1.5 \n  b    .25\n",
        "filename\tcm-score\nc\t-2\na\t1.5\nb\t0.25\n",
        "c A1 spoof -2\na - bonafide 1.5\nb A2 spoof 0.25\n",
        "Run 3\nScore,ID\n-2,c\n1.5,a\n0.25,b\n",
    ];
    for scores in formats {
        for key in [KEY, "a bonafide\nb spoof\nc spoof\n"] {
            let scored = Folder::new().scores(scores, Some(key)).unwrap();
            assert_eq!(scored.by_label(), (vec![1.5], vec![0.25, -2.0]), "{scores:?}");
        }
    }
}

#[test]
fn faulty_scores_are_named() {
    let cases = [
        ("a 1\nb 2\n", Some(KEY), "has no score for `c`"),
        ("a 1\nb 2\nc 3\nb 2\n", Some(KEY), "line 4: `b` is listed twice"),
        ("a 1\nb 2\nc 3\nd 4\n", Some(KEY), "line 4: `d` is not in the key"),
        ("a nan\nb 2\nc 3\n", Some(KEY), "line 1: the score of `a` is `nan`"),
        ("a 1\nb 1e999\nc 3\n", Some(KEY), "line 2: the score of `b` is `1e999`"),
        ("a 1\nb\nc 3\n", Some(KEY), "line 2: the score of `b` is ``"),
        ("a;1.5\nb;1,234\nc;3\n", Some(KEY), "line 2: the score `1,234` has a different decimal"),
        ("a x fake 1\nb x fake 2\nc x fake 3\n", Some(KEY), "line 1: `a` has the opposite label"),
        ("a 1\n", Some("id,label\na,real\na,real\n"), "key.csv, line 3: `a` is listed twice"),
        ("a.wav 1\nvoix/é 2\n", Some(MANIFEST), "ids look like `a.wav`"),
        ("\"c,1.wav\" 1\n", Some(MANIFEST), "has no score for `voix/é b.wav`"),
        ("a n/a\nb 2\nc 3\n", Some(KEY), "has no score for `a`"),
        ("a 1\nb 2\n", None, "has scores but no labels"),
        ("a - bonafide 1\na - bonafide 1\n", None, "line 2: `a` is listed twice"),
        ("a - bonafide\nb A1 spoof 2\n", None, "line 1: expected a header"),
    ];
    for (scores, key, expected) in cases {
        assert_refused(Folder::new().scores(scores, key), expected);
    }
}

#[test]
fn written_scores_read_back_exactly_and_hold_no_formulas() {
    let text = "path,label,split,score,=note,id\n\
        t.wav,real,train,-,-,0\n\
        =1+1.wav,real,eval,-,@home,1\n\
        '=2.wav,fake,eval,-5 dB,\"a, \"\"b\"\"\",2\n\
        'tis.wav,fake,eval,+x,,3\n";
    let folder = Folder::new();
    let manifest = folder.manifest(text).unwrap();
    let (trials, names) = (manifest.split(Split::Eval).unwrap(), manifest.condition_names());
    let scores = [0.1 + 0.2, -f64::MIN_POSITIVE, 1e300];
    let mut written = Vec::new();
    write_scores(&mut written, &trials, names, &scores).unwrap();
    assert_eq!(
        std::str::from_utf8(&written).unwrap(),
        "id,label,score,'score,'=note,'id\n\
         '=1+1.wav,bonafide,0.30000000000000004,-,'@home,1\n\
         ''=2.wav,spoof,-2.2250738585072014e-308,'-5 dB,\"a, \"\"b\"\"\",2\n\
         'tis.wav,spoof,1e300,'+x,,3\n"
    );

    let expected = ScoredTrials::new(&trials, names, &scores).unwrap();
    assert_eq!(folder.scores(&written, None).unwrap(), expected);
    assert_eq!(folder.scores(&written, Some(text)).unwrap(), expected);
}

#[test]
fn scores_in_memory_are_checked_before_anything_is_written() {
    let [a, b] = ["a", "b"].map(|id| trial(id, Label::Spoof, &[]));
    let cases = [
        (vec![a.clone(), b.clone()], vec![1.0], "1 scores for 2 trials"),
        (vec![a.clone(), b], vec![1.0, f64::NAN], "the score of `b` is `NaN`"),
        (vec![a.clone(), a], vec![1.0, 2.0], "`a` is listed twice"),
        (vec![trial("c", Label::Spoof, &["x"])], vec![1.0], "`c` has 1 conditions, but 0"),
    ];
    for (trials, scores, expected) in cases {
        assert_refused(ScoredTrials::new(&trials, &[], &scores), expected);
        let mut written = Vec::new();
        assert_refused(write_scores(&mut written, &trials, &[], &scores), expected);
        assert!(written.is_empty());
    }
}

#[test]
fn attacks_face_all_bona_fide_trials_and_channels_narrow_both() {
    let scores = "id,label,score,attack,channel\n\
        a,real,1,-,phone\n\
        b,real,2,-,clean\n\
        c,fake,3,world,clean\n\
        d,fake,4,vits,phone\n\
        e,fake,5,vits,\n";
    let groups = Folder::new().scores(scores, None).unwrap().breakdown();
    let found: Vec<_> =
        groups.iter().map(|g| (&*g.condition, &*g.value, &*g.bonafide, &*g.spoof)).collect();
    let expected: [(&str, &str, &[f64], &[f64]); 5] = [
        ("attack", "vits", &[1.0, 2.0], &[4.0, 5.0]),
        ("attack", "world", &[1.0, 2.0], &[3.0]),
        ("channel", "clean", &[2.0], &[3.0]),
        ("channel", "phone", &[1.0], &[4.0]),
        ("channel", "degraded", &[1.0], &[4.0]),
    ];
    assert_eq!(found, expected);
}

#[test]
fn identifier_columns_have_no_groups() {
    for (n_trials, n_values, n_groups) in [
        (100, 20, 20),
        (100, 21, 0),
        (840, 22, 22),
        (844, 73, 0),
        (136, 25, 0),
        (3000, 60, 60),
        (9000, 129, 0),
    ] {
        let spoof = |i: usize| trial(&i.to_string(), Label::Spoof, &[&(i % n_values).to_string()]);
        let trials: Vec<Trial> = (0..n_trials).map(spoof).collect();
        let scored =
            ScoredTrials::new(&trials, &["source".to_owned()], &vec![0.0; n_trials]).unwrap();
        assert_eq!(scored.breakdown().len(), n_groups, "{n_values} values in {n_trials} trials");
        let left_out = (n_groups == 0).then_some(("source", n_values));
        assert_eq!(scored.identifier_columns().next(), left_out);
    }
}

#[test]
fn degraded_keeps_the_bona_fide_trials_of_a_channel_without_spoofs() {
    let scores = "id,label,score,channel\n\
        a,real,1,clean\nb,fake,2,clean\nc,real,3,phone\nd,fake,4,phone\ne,real,5,room\nf,real,6,\n";
    let groups = Folder::new().scores(scores, None).unwrap().breakdown();
    let degraded = groups.iter().find(|group| group.value == "degraded").unwrap();
    assert_eq!((&*degraded.bonafide, &*degraded.spoof), (&[3.0, 5.0][..], &[4.0][..]));
}
