//! One training pass against the authors' module, which was run in f64 on the same weights and draws.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor, Var};
use darboost::boost::{self, Boost};
use darboost::{DarBoost, DarBoostConfig, Draws, Mode, Parameters, Seed};
use darboost_nn_ops::check::relative_error;

/// The authors' name for one of our tensors.
fn published_name(name: &str) -> String {
    let parts: Vec<&str> = name.split('.').collect();
    let encoder = |prefix: String, layer: &str| match layer {
        "conv1" => format!("{prefix}encoder.0"),
        "norm1" => format!("{prefix}encoder.1"),
        "conv2" => format!("{prefix}encoder.3"),
        "norm2" => format!("{prefix}encoder.4"),
        _ => format!("{prefix}fc.0"),
    };
    let layer = match parts[..parts.len() - 1] {
        ["router", "encoder", layer] => encoder("router.".to_owned(), layer),
        ["router", "head"] => "router.head_mix".to_owned(),
        ["generator", expert, "encoder", layer] => encoder(format!("param_gen.{expert}_"), layer),
        ["generator", expert, "center"] => format!("param_gen.head_{expert}_fc.0"),
        ["generator", expert, "width"] => format!("param_gen.head_{expert}_bw.0"),
        ["generator", expert, "density"] => format!("param_gen.head_{expert}_density.0"),
        _ => panic!("{name} has no published name"),
    };
    format!("{layer}.{}", parts[parts.len() - 1])
}

fn reference() -> Result<HashMap<String, Tensor>> {
    candle_core::safetensors::load_buffer(
        include_bytes!("../fixtures/dar_boost.safetensors"),
        &Device::Cpu,
    )
}

fn compare(dtype: DType, device: &Device) -> Result<()> {
    let reference = reference()?;
    let parameters = Parameters::with_dtype(Seed::new(0), dtype, device);
    let darboost = DarBoost::new(&DarBoostConfig::released(), 16_000, &parameters.scope())?;
    let published =
        |kind: &str, name: &str| &reference[&format!("{kind}.{}", published_name(name))];
    parameters.load(
        &parameters
            .tensors()
            .into_keys()
            .map(|name| (name.clone(), published("weights", &name).clone()))
            .collect(),
    )?;
    let draw = |name: &str| reference[&format!("draw.{name}")].to_device(device).unwrap();
    let given = |name: &str| reference[name].to_dtype(dtype)?.to_device(device);
    let error_of =
        |actual: &Tensor, expected| relative_error(&actual.to_device(&Device::Cpu)?, expected);
    let distortions = boost::Draws {
        lnl_gain_db: draw("lnl_gain_db"),
        isd_gain: draw("isd_gain"),
        isd_uniform: draw("isd_uniform"),
        isd_factor: draw("isd_factor"),
        ssi_snr_db: draw("ssi_snr_db"),
        ssi_white: draw("ssi_white"),
    };

    let input = Var::from_tensor(&given("input")?)?;
    let output = darboost.apply(
        &input,
        &Draws { distortions, controls: None, severity: None, choice: None },
        Mode::Train,
    )?;
    let gradients = (&output.clips * given("probe")?)?.sum_all()?.backward()?;

    let mut outputs = vec![
        ("shape.lnl_center_hz".to_owned(), output.shapes.lnl_center_hz),
        ("shape.lnl_width_hz".to_owned(), output.shapes.lnl_width_hz),
        ("shape.isd_density".to_owned(), output.shapes.isd_density),
        ("shape.ssi_center_hz".to_owned(), output.shapes.ssi_center_hz),
        ("shape.ssi_width_hz".to_owned(), output.shapes.ssi_width_hz),
        ("views".to_owned(), Tensor::stack(&output.views.all(), 1)?),
        ("mix".to_owned(), output.mix),
        ("output".to_owned(), output.clips),
    ];
    let statistics = parameters.tensors().into_iter().filter(|(name, _)| name.contains("running"));
    outputs.extend(
        statistics.map(|(name, tensor)| (format!("after.{}", published_name(&name)), tensor)),
    );
    let mut worst = [0.0, error_of(gradients.get(&input).unwrap(), &reference["grad.input"])?];
    assert!(worst[1] < 1e-3, "the waveform's gradient: {}", worst[1]);
    for (name, actual) in outputs {
        let error = error_of(&actual, &reference[&name])?;
        assert!(error < 1e-4, "{name}: {error}");
        worst[0] = error.max(worst[0]);
    }
    for (name, weight) in parameters.weights() {
        let (actual, expected) = (gradients.get(&weight).unwrap(), published("grad", &name));
        if name.contains("conv") && name.ends_with("bias") {
            // A bias in front of a batch norm has gradient zero.
            let largest = actual.to_dtype(DType::F32)?.abs()?.max_all()?.to_scalar::<f32>()?;
            assert!(largest < 1e-4, "{name}: {largest}");
        } else {
            let error = error_of(actual, expected)?;
            assert!(error < 1e-3, "{name}: {error}");
            worst[1] = error.max(worst[1]);
        }
    }
    println!("{dtype:?}: worst output {:.1e}, worst gradient {:.1e}", worst[0], worst[1]);
    Ok(())
}

#[test]
fn the_kernels_match_the_authors_module() -> Result<()> {
    compare(DType::F32, &crate::device())
}

#[test]
fn the_plain_forms_match_the_authors_module() -> Result<()> {
    compare(DType::F64, &Device::Cpu)
}

#[test]
fn the_cascade_matches_the_authors_taps() -> Result<()> {
    let reference = reference()?;
    let first_order = |name: &str| reference[name].narrow(1, 0, 1);
    let boost = Boost::new(&Default::default(), 16_000).unwrap();
    let taps = boost
        .cascade_taps(&first_order("shape.lnl_center_hz")?, &first_order("shape.lnl_width_hz")?)?;
    let gain = (first_order("draw.lnl_gain_db")? * (std::f64::consts::LN_10 / 20.0))?.exp()?;
    assert!(
        relative_error(&taps.squeeze(1)?.broadcast_mul(&gain)?, &reference["taps.lnl_order1"])?
            < 1e-4
    );
    Ok(())
}
