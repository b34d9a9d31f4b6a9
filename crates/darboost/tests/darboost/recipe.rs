//! The default recipe: its feedback, and that it cannot collapse.

use candle_core::{Result, Tensor};
use darboost::{Adam, AdamConfig, Augmented, Mode, Seed};

use crate::behaviour::{augment, build, noise, values};

/// The power added to each clip, relative to its own.
fn added_power(clips: &Tensor, augmented: &Augmented) -> Result<Vec<f32>> {
    let clips = clips.broadcast_sub(&clips.mean_keepdim(1)?)?;
    Ok(values(&((&augmented.clips - &clips)?.sqr()?.sum(1)? / clips.sqr()?.sum(1)?)?))
}

#[test]
fn the_strength_follows_the_loss_and_is_saved() -> Result<()> {
    let ((parameters, darboost), clips) = (build("darboost", 0)?, (noise(50, 801)? * 0.5)?);
    let strength = || values(&parameters.tensors()["strength"])[0];
    let steer = |loss: f64, classes| darboost.steer(&Tensor::new(loss, clips.device())?, classes);
    let at_full = augment(&darboost, &clips)?;
    let clean = added_power(&clips, &at_full)?.iter().filter(|&&power| power < 1e-4).count();
    assert!((5..=15).contains(&clean), "{clean} of 50 clips are clean");

    let seeds = Vec::from_iter((0..50).map(Seed::new));
    let evaluated = darboost.forward(&clips, &seeds, Mode::Eval)?;
    assert!(added_power(&clips, &evaluated)?.iter().all(|&power| power > 1e-2));

    // Guessing among ten classes.
    steer(10_f64.ln(), 10)?;
    assert!((strength() - 0.975).abs() < 1e-6);
    assert_eq!(values(&at_full.strength.unwrap()), [1.0]);
    steer(f64::NAN, 10)?;
    steer(f64::INFINITY, 10)?;
    assert!((strength() - 0.975).abs() < 1e-6 && steer(0.1, 1).is_err());

    (0..50).try_for_each(|_| steer(2_f64.ln(), 2))?;
    assert_eq!(strength(), 0.0);
    assert!(added_power(&clips, &augment(&darboost, &clips)?)?.iter().all(|&power| power < 1e-4));
    (0..50).try_for_each(|_| steer(0.0, 2))?;
    assert_eq!(strength(), 1.0);
    Ok(())
}

#[test]
fn each_clip_gets_one_view() -> Result<()> {
    let augmented = augment(&build("darboost", 0)?.1, &noise(12, 801)?)?;
    let views = Tensor::stack(&augmented.views.all(), 1)?;
    for (clip, weights) in augmented.mix.to_vec2::<f32>()?.iter().enumerate() {
        let chosen = weights.iter().position(|&weight| weight == 1.0).unwrap();
        assert_eq!(values(&augmented.clips.get(clip)?), values(&views.get(clip)?.get(chosen)?));
    }
    Ok(())
}

#[test]
fn the_router_gives_each_clip_the_view_that_lowers_its_loss() -> Result<()> {
    let ((parameters, darboost), clips) = (build("darboost", 0)?, noise(6, 401)?);
    let mut adam = Adam::new(&parameters, AdamConfig::default())?;
    let costs = (0..18).map(|index| f32::from(index % 3 != index / 3 % 3));
    let costs = Tensor::from_iter(costs, clips.device())?.reshape((6, 3))?;
    for _ in 0..20 {
        adam.step(&(augment(&darboost, &clips)?.mix * &costs)?.sum_all()?.backward()?, 0.01)?;
    }
    let chances = augment(&darboost, &clips)?.routing.unwrap();
    assert_eq!(chances.argmax(1)?.to_vec1::<u32>()?, [0, 1, 2, 0, 1, 2]);
    Ok(())
}

/// The largest share of a view, the spread of the routing and the share of saturated shapes, after
/// training on a loss that rewards one view and the widest notches.
fn after_temptation(preset: &str) -> Result<[f32; 3]> {
    let ((parameters, darboost), clips) = (build(preset, 0)?, noise(8, 401)?);
    let mut adam = Adam::new(&parameters, AdamConfig::default())?;
    let mut augmented = augment(&darboost, &clips)?;
    for _ in 0..25 {
        // The router descends this, and the generator ascends it.
        let shapes = augmented.controls.unwrap().joined()?.mean_all()?;
        let loss = (shapes - augmented.routing.unwrap().narrow(1, 0, 1)?.mean_all()?)?;
        adam.step(&loss.backward()?, 0.1)?;
        augmented = augment(&darboost, &clips)?;
    }
    let (routing, shapes) = (augmented.routing.unwrap(), augmented.controls.unwrap().joined()?);
    let saturated = values(&shapes).iter().filter(|it| !(0.01..0.99).contains(*it)).count();
    Ok([
        values(&routing.mean(0)?.max(0)?)[0],
        values(&routing.var(0)?.sqrt()?.mean_all()?)[0],
        saturated as f32 / shapes.elem_count() as f32,
    ])
}

#[test]
fn a_loss_that_collapses_the_published_recipe_leaves_the_default_whole() -> Result<()> {
    let [share, spread, saturated] = after_temptation("darboost-paper")?;
    assert!(share > 0.9 && spread < 0.02 && saturated > 0.5, "{share} {spread} {saturated}");
    let [share, spread, saturated] = after_temptation("darboost")?;
    assert!(share < 0.6 && spread > 0.1 && saturated < 0.05, "{share} {spread} {saturated}");
    Ok(())
}
