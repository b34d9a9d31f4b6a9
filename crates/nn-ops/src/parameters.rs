//! Named, seeded weights.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{DType, Device, Shape, Tensor, Var};
use darboost_dsp_kernels::Seed;

use crate::derived::Derived;
use crate::{Error, Precision};

/// A module's weights and running statistics.
///
/// Each initial value follows from the seed and the tensor's name alone, so it is the same on every
/// device and whatever else is built. Building a module twice shares its tensors.
pub struct Parameters {
    seed: Seed,
    dtype: DType,
    device: Device,
    /// Whether the tensors are only listed, with one value standing in for each.
    is_outline: bool,
    entries: Mutex<BTreeMap<String, Entry>>,
    loads: Arc<AtomicUsize>,
}

#[derive(Clone)]
struct Entry {
    var: Var,
    shape: Shape,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Weight,
    /// Saved and loaded, but never optimised.
    Stored,
}

/// The distribution of initial values.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// One value throughout.
    Constant(f32),
    /// Normal about zero, with this standard deviation.
    Normal(f32),
    /// Uniform within ± 1 / sqrt(n): PyTorch's default for a layer with n inputs per output.
    FanIn(usize),
}

impl Parameters {
    /// An empty set of `f32` tensors.
    pub fn new(seed: Seed, device: &Device) -> Self {
        Self::with_dtype(seed, DType::F32, device)
    }

    /// An empty set of tensors of another type.
    pub fn with_dtype(seed: Seed, dtype: DType, device: &Device) -> Self {
        let (entries, loads) = Default::default();
        Self { seed, dtype, device: device.clone(), is_outline: false, entries, loads }
    }

    /// The name and shape of each tensor that `build` creates. None is allocated, so this is cheap
    /// for a module of any size.
    pub fn shapes_of<T>(
        build: impl FnOnce(&Scope) -> Result<T, Error>,
    ) -> Result<BTreeMap<String, Shape>, Error> {
        let outline = Self { is_outline: true, ..Self::new(Seed::new(0), &Device::Cpu) };
        build(&outline.scope())?;
        let entries = outline.entries();
        Ok(entries.iter().map(|(name, entry)| (name.clone(), entry.shape.clone())).collect())
    }

    /// The scope to build a trainable module on.
    pub fn scope(&self) -> Scope<'_> {
        Scope {
            parameters: self,
            prefix: String::new(),
            role: Role::Weight,
            tracked: true,
            scoring: None,
        }
    }

    /// A scope whose weights get no gradient. A module built on it follows every update, and keeps
    /// nothing for a backward pass unless its input needs one.
    pub fn frozen(&self) -> Scope<'_> {
        Scope { tracked: false, ..self.scope() }
    }

    /// A scope for a module that only scores. The weights that it creates are never trained.
    ///
    /// On the CPU, transformers and the convolutions before them round the factors of their
    /// products under [`Precision::Bf16`], if [`Precision::cpu_has_bf16`]. While the set has no
    /// trainable weight, they and GRUs keep packed copies of their weights. [`Self::load`] renews
    /// those, so change the weights in no other way.
    pub fn scoring(&self, precision: Precision) -> Scope<'_> {
        Scope { scoring: Some(precision), ..self.scope().frozen() }
    }

    /// The trainable weights by name, for any optimiser.
    pub fn weights(&self) -> BTreeMap<String, Var> {
        let entries = self.entries();
        let weights = entries.iter().filter(|(_, entry)| entry.role == Role::Weight);
        weights.map(|(name, entry)| (name.clone(), entry.var.clone())).collect()
    }

    /// The number of trainable values.
    pub fn count(&self) -> usize {
        self.weights().values().map(|weight| weight.elem_count()).sum()
    }

    /// Weights and statistics by name. They share the module's storage, so they are no snapshot.
    pub fn tensors(&self) -> BTreeMap<String, Tensor> {
        self.entries().iter().map(|(name, entry)| (name.clone(), entry.var.detach())).collect()
    }

    /// Replaces every value. If a tensor is missing, extra or misshapen, nothing changes.
    pub fn load(&self, tensors: &BTreeMap<String, Tensor>) -> Result<(), Error> {
        let vars =
            self.entries().iter().map(|(name, entry)| (name.clone(), entry.var.clone())).collect();
        let outcome = load_into(&vars, tensors);
        self.loads.fetch_add(1, Ordering::SeqCst);
        outcome
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_or_create(
        &self,
        name: String,
        shape: Shape,
        role: Role,
        draw: impl FnOnce(Seed, usize) -> Vec<f32>,
    ) -> Result<Var, Error> {
        let mut entries = self.entries();
        if let Some(entry) = entries.get(&name) {
            expect_same_shape(&name, &shape, &entry.shape)?;
            return Ok(entry.var.clone());
        }
        let held = if self.is_outline { Shape::from(()) } else { shape.clone() };
        let values = draw(self.seed.derive(&name), held.elem_count());
        let var =
            Var::from_tensor(&Tensor::from_vec(values, held, &self.device)?.to_dtype(self.dtype)?)?;
        entries.insert(name, Entry { var: var.clone(), shape, role });
        Ok(var)
    }
}

pub(crate) fn load_into(
    vars: &BTreeMap<String, Var>,
    tensors: &BTreeMap<String, Tensor>,
) -> Result<(), Error> {
    for (name, var) in vars {
        let tensor = tensors.get(name).ok_or_else(|| Error::MissingTensor(name.clone()))?;
        expect_same_shape(name, var.shape(), tensor.shape())?;
    }
    if let Some(name) = tensors.keys().find(|name| !vars.contains_key(*name)) {
        return Err(Error::ExtraTensor(name.clone()));
    }
    for (var, tensor) in vars.values().zip(tensors.values()) {
        // candle refuses to set a variable from its own storage, hence the copy.
        var.set(&tensor.to_device(var.device())?.to_dtype(var.dtype())?.copy()?)?;
    }
    Ok(())
}

fn expect_same_shape(name: &str, expected: &Shape, actual: &Shape) -> Result<(), Error> {
    if expected == actual {
        return Ok(());
    }
    let (name, expected, actual) = (name.to_owned(), expected.clone(), actual.clone());
    Err(Error::MisshapenTensor { name, expected, actual })
}

impl Init {
    fn draw(self, seed: Seed, len: usize) -> Vec<f32> {
        match self {
            Self::Constant(value) => vec![value; len],
            Self::Normal(deviation) => {
                seed.normal(len).into_iter().map(|x| x * deviation).collect()
            }
            Self::FanIn(inputs) => {
                let bound = (inputs as f32).sqrt().recip();
                seed.uniform(len).into_iter().map(|x| (2.0 * x - 1.0) * bound).collect()
            }
        }
    }
}

/// A place in the tree of names, where a layer creates its tensors.
#[derive(Clone)]
pub struct Scope<'a> {
    parameters: &'a Parameters,
    prefix: String,
    role: Role,
    tracked: bool,
    scoring: Option<Precision>,
}

impl Scope<'_> {
    /// The full name of something in this scope.
    pub(crate) fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// A place for what a layer computes from the weights that it has created. Any optimiser can
    /// change a trainable weight unseen, so nothing is kept if the set has one.
    pub(crate) fn derived<T>(&self) -> Derived<T> {
        let is_fixed = self.scoring.is_some()
            && self.parameters.entries().values().all(|entry| entry.role == Role::Stored);
        let loads = is_fixed.then(|| Arc::clone(&self.parameters.loads));
        Derived::new(self.scoring.unwrap_or(Precision::F32), loads)
    }

    /// Where the scope's tensors are.
    pub fn device(&self) -> &Device {
        &self.parameters.device
    }

    /// The scope whose names start with `name.`.
    #[must_use]
    pub fn child(&self, name: impl Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same place, for a part that is never trained. Its weights are saved and loaded with the
    /// others, but get no gradient and are not among [`Parameters::weights`].
    #[must_use]
    pub fn frozen(&self) -> Self {
        Self { role: Role::Stored, tracked: false, ..self.clone() }
    }

    /// A trainable tensor, unless the scope is frozen.
    pub fn weight(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor, Error> {
        let shape = shape.into();
        let var = self.var(name, shape.clone(), self.role, |seed, len| init.draw(seed, len))?;
        if self.parameters.is_outline {
            // Layers read their sizes from their weights.
            return Ok(var.broadcast_as(shape)?);
        }
        Ok(if self.tracked { var.into_inner() } else { var.detach() })
    }

    /// A tensor that is saved with the weights, and that its layer updates.
    pub fn statistic(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Var, Error> {
        self.var(name, shape.into(), Role::Stored, |seed, len| init.draw(seed, len))
    }

    /// A table that is saved with the weights and that only loading changes. It starts as
    /// `value(index)`, in row-major order.
    pub fn table(
        &self,
        name: &str,
        shape: impl Into<Shape>,
        value: impl Fn(usize) -> f32,
    ) -> Result<Tensor, Error> {
        let values = |_, len| (0..len).map(value).collect();
        Ok(self.var(name, shape.into(), Role::Stored, values)?.detach())
    }

    fn var(
        &self,
        name: &str,
        shape: Shape,
        role: Role,
        draw: impl FnOnce(Seed, usize) -> Vec<f32>,
    ) -> Result<Var, Error> {
        self.parameters.get_or_create(self.path(name), shape, role, draw)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(tensor: &Tensor) -> Vec<f32> {
        tensor.to_vec1().unwrap()
    }

    fn with_weights(names: &[&str]) -> Parameters {
        let parameters = Parameters::new(Seed::new(1), &Device::Cpu);
        for name in names {
            parameters.scope().child("layer").weight(name, 1_000, Init::FanIn(16)).unwrap();
        }
        parameters
    }

    #[test]
    fn values_follow_from_seed_and_name() {
        let (both, one) = (with_weights(&["a", "b"]).tensors(), with_weights(&["b"]).tensors());
        assert_eq!(values(&both["layer.b"]), values(&one["layer.b"]));
        assert_ne!(values(&both["layer.a"]), values(&both["layer.b"]));
        let largest = values(&one["layer.b"]).into_iter().map(f32::abs).fold(0.0, f32::max);
        assert!((0.24..=0.25).contains(&largest));
    }

    #[test]
    fn frozen_weights_follow_updates_and_track_nothing() {
        let parameters = with_weights(&["a"]);
        let frozen = parameters.frozen().weight("layer.a", 1_000, Init::FanIn(16)).unwrap();
        parameters.load(&[("layer.a".to_owned(), frozen.ones_like().unwrap())].into()).unwrap();
        assert!(!frozen.track_op());
        assert_eq!(values(&frozen), [1.0; 1_000]);
    }

    #[test]
    fn a_frozen_part_is_saved_but_not_optimised() {
        let parameters = with_weights(&["a"]);
        let part = parameters.scope().frozen().child("part");
        assert!(!part.weight("b", 3, Init::FanIn(16)).unwrap().track_op());
        assert_eq!(Vec::from_iter(parameters.weights().keys()), ["layer.a"]);
        assert_eq!(Vec::from_iter(parameters.tensors().keys()), ["layer.a", "part.b"]);
    }

    #[test]
    fn shapes_are_listed_without_room_for_the_tensors() {
        let terabytes = [1 << 20, 1 << 20];
        let shapes = Parameters::shapes_of(|scope| {
            assert_eq!(
                scope.child("layer").weight("a", &terabytes, Init::FanIn(1))?.dims(),
                terabytes
            );
            scope.statistic("b", 3, Init::Constant(0.0))
        });
        let expected = [("b".to_owned(), 3.into()), ("layer.a".to_owned(), (&terabytes).into())];
        assert_eq!(shapes.unwrap(), expected.into());
    }

    #[test]
    fn loading_names_the_tensor_at_fault() {
        let parameters = with_weights(&["a", "b"]);
        let fault = |tensors| parameters.load(&tensors).unwrap_err().to_string();
        assert_eq!(fault(with_weights(&["a"]).tensors()), "tensor `layer.b` is missing");
        assert!(fault(with_weights(&["a", "b", "c"]).tensors()).contains("`layer.c` is not part"));
        let mut short = parameters.tensors();
        short.insert("layer.a".to_owned(), short["layer.a"].narrow(0, 0, 3).unwrap());
        assert!(fault(short).contains("`layer.a` has shape [3]"));
    }
}
