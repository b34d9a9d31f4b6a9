//! The files of `torch.save`, sound and damaged.

use std::fs;
use std::io::{Cursor, Write};

use candle_core::DType;
use darboost_backbones::{
    BeatsConfig, FrontEndConfig, ImportError, Wav2Vec2Config, import_detector,
};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{
    Tensors, assert_refused, assert_same, file_of, fixture, fixture_config, load, open, small,
};

const BEATS: &str = "BEATs_iter3_plus_AS2M.checkpoint";

/// The weights that the checkpoints were made from.
fn recorded_weights(name: &str) -> Tensors {
    let recording = load(format!("tests/fixtures/{name}_tiny.safetensors")).into_iter();
    recording.filter_map(|(name, it)| Some((name.strip_prefix("weights.")?.into(), it))).collect()
}

fn read(bytes: &[u8]) -> Result<Tensors, ImportError> {
    let file = file_of(bytes);
    open("w2v-aasist", &file)?.tensors()
}

fn archive(name: &str, content: &[u8]) -> Vec<u8> {
    archive_of([(name, content)])
}

pub(crate) fn archive_of<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The legacy format has no checksum, so it can be edited in place.
fn legacy_with(old: &[u8], new: &[u8]) -> Vec<u8> {
    let bytes = fs::read(fixture("legacy.checkpoint")).unwrap();
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn transposed_and_strided_views_of_one_storage_are_read() {
    let pretrained = open("w2v-aasist", fixture("views.checkpoint")).unwrap();
    assert_eq!(*pretrained.config(), FrontEndConfig::Wav2Vec2(fixture_config(Default::default())));
    assert_same(&pretrained.tensors().unwrap(), &recorded_weights("xlsr"));
}

#[test]
fn protocol_4_omegaconf_parameters_and_every_float_type_are_read() {
    let mut expected = recorded_weights("xlsr");
    for (name, tensor) in &mut expected {
        for (layer, dtype) in [(".fc1.", DType::F16), (".fc2.", DType::BF16)] {
            if name.contains(layer) {
                *tensor = tensor.to_dtype(dtype).unwrap().to_dtype(DType::F32).unwrap();
            }
        }
    }
    let pretrained = open("w2v-aasist", fixture("protocol4.checkpoint")).unwrap();
    assert_eq!(*pretrained.config(), FrontEndConfig::Wav2Vec2(fixture_config(Default::default())));
    assert_same(&pretrained.tensors().unwrap(), &expected);
}

#[test]
fn a_fine_tuned_model_in_the_legacy_format_gives_its_encoder() {
    let pretrained = open("w2v-aasist", fixture("legacy.checkpoint")).unwrap();
    let expected = fixture_config(Wav2Vec2Config::base());
    assert_eq!(*pretrained.config(), FrontEndConfig::Wav2Vec2(expected));
    assert_same(&pretrained.tensors().unwrap(), &recorded_weights("wav2vec2_base"));
}

#[test]
fn beats_has_its_checkpoints_settings_and_one_table_of_biases() {
    let pretrained = open("beats-aasist", fixture(BEATS)).unwrap();
    let expected = BeatsConfig {
        gradient_decay: 0.7,
        input_dropout: 0.1,
        dropout: 0.2,
        attention_dropout: 0.3,
        activation_dropout: 0.4,
        layer_drop: 0.5,
        ..small::beats(None)
    };
    assert_eq!(*pretrained.config(), FrontEndConfig::Beats(expected));
    assert_same(&pretrained.tensors().unwrap(), &recorded_weights("beats"));
}

#[test]
fn a_checkpoint_of_another_model_is_refused() {
    let (beats, fairseq) = (fixture(BEATS), fixture("views.checkpoint"));
    assert_refused(open("w2v-aasist", &beats), &beats, "`conv_feature_layers` is missing");
    assert_refused(open("beats-aasist", &fairseq), &fairseq, "`deep_norm` is missing");
    assert_refused(open("whisper-aasist", &fairseq), &fairseq, "folder that holds config.json");
    assert_refused(import_detector("aasist", &fairseq, None), &fairseq, "` is missing");
    let endless = legacy_with(b"(9,3,2)] + [(8, 2, 2)] * 1", b"(9,3,2)] * 999999999999999");
    assert_refused(read(&endless), "", "`conv_feature_layers` is");
}

#[test]
fn pickled_code_is_never_run() {
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("marker");
    let text =
        |it: &str| [b"X".as_slice(), &(it.len() as u32).to_le_bytes(), it.as_bytes()].concat();
    // Python reads these as `open(marker, "w")` and `{"weight": open(marker, "w")}`.
    let call = [b"cio\nopen\n".as_slice(), &text(marker.to_str().unwrap()), &text("w"), b"\x86R"];
    let alone = [b"\x80\x02".as_slice(), &call.concat(), b"."].concat();
    let as_weight = [b"\x80\x02}".as_slice(), &text("weight"), &call.concat(), b"s."].concat();
    let cases = [
        (archive("model/data.pkl", &alone), "a pickled `io.open`"),
        (archive("model/data.pkl", &as_weight), "`weight` is not a plain tensor"),
        (alone, "a plain pickle"),
    ];
    for (bytes, cause) in cases {
        let file = file_of(&bytes);
        assert_refused(import_detector("aasist", file.path(), None), &file, cause);
    }
    assert!(!marker.exists());
}

#[test]
fn files_that_are_not_weights_say_what_they_are() {
    let nested = [b"\x80\x02)".as_slice(), &[0x85; 200_000], b"."].concat();
    let cases: [(&[u8], _); 9] = [
        (b"", "it is empty"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"RIFF....WAVE", "starts like neither"),
        (&archive("model.pth", b""), "unpack it first"),
        (&archive("a/data.pkl", &nested), "no named tensors"),
        (&archive("a/data.pkl", b"\x80\x02X\xff\xff\xff\xff"), "ends too early"),
        (&archive("a/data.pkl", b"\x80\x02\xff"), "unknown opcode 0xff"),
        (b"\xff\xff\xff\xff\0\0\0\0{}", "ends too early"),
    ];
    for (bytes, cause) in cases {
        let file = file_of(bytes);
        assert_refused(import_detector("aasist", file.path(), None), &file, cause);
    }
    assert_refused(import_detector("aasist", &fixture(""), None), "import", "not a regular file");
}

#[test]
fn a_file_that_is_cut_anywhere_is_reported_as_truncated() {
    for name in ["views.checkpoint", "legacy.checkpoint", "xlsr/model.safetensors"] {
        let bytes = fs::read(fixture(name)).unwrap();
        for length in (16..bytes.len()).rev().step_by(499) {
            let file = file_of(&bytes[..length]);
            assert_refused(import_detector("aasist", file.path(), None), &file, "truncated");
        }
    }
}

#[test]
fn a_changed_weight_fails_the_archives_checksum() {
    let mut bytes = fs::read(fixture("views.checkpoint")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    assert_refused(read(&bytes), "", "checksum");
}

#[test]
fn a_view_beyond_its_storage_is_named() {
    // A storage's reference ends in Q, and the offset follows. The last tensor is an unused one.
    let bytes = fs::read(fixture("legacy.checkpoint")).unwrap();
    let at = bytes.windows(3).rposition(|window| window == b"QK\0").unwrap();
    let earlier = bytes[..at].windows(3).rposition(|window| window == b"QK\0").unwrap();
    let shifted = [&bytes[..earlier], b"QK\x01", &bytes[earlier + 3..]].concat();
    assert_refused(read(&shifted), "tensor `w2v_encoder.", "reaches beyond its storage");
}

#[test]
fn no_damaged_pickle_panics() {
    let good = fs::read(fixture("legacy.checkpoint")).unwrap();
    let mut n_refused = 0;
    for at in (0..good.len() / 2).step_by(7) {
        let mut bytes = good.clone();
        bytes[at] = bytes[at].wrapping_add(at as u8 | 1);
        n_refused += usize::from(read(&bytes).is_err());
    }
    assert!(n_refused > 500, "{n_refused}");
}
