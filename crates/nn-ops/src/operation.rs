//! Kernels with any number of inputs as nodes of candle's graph.
//!
//! candle's custom operations take three inputs at most. So the inputs are tied to the result by a
//! chain of links that carry no data. The result's backward pass runs first and computes every
//! gradient; each link then hands one of them to its input.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, DType, Device, Layout, Result, Shape, Tensor, TensorId,
};
use darboost_dsp_kernels::add_scaled;

use crate::backward::hand_over;
use crate::host::{Host, is_host_f32};

/// One call of a differentiable function, holding its inputs.
///
/// Check the inputs' shapes before building one: kernels rely on them.
pub trait Operation: Send + Sync + Sized + 'static {
    /// What the backward kernel needs besides the inputs and the output.
    type Saved: Send + Sync;

    /// Every tensor that the result can be differentiated by.
    fn inputs(&self) -> Vec<&Tensor>;

    /// Whether a backward pass can reach it.
    fn is_tracked(&self) -> bool {
        self.inputs().iter().any(|input| input.track_op())
    }

    /// The definition, in stock operations.
    fn plain(&self) -> Result<Tensor>;

    /// The kernel for `f32` on the CPU.
    fn forward(&self) -> Result<Forward<Self::Saved>>;

    /// Adds the wanted inputs' gradients to `gradients`, given the `gradient` of the `output`.
    fn backward(
        &self,
        saved: &Self::Saved,
        output: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()>;

    /// The form for `f32` on a GPU, which ends in [`crate::cuda::node`].
    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        self.plain()
    }

    /// The inputs that a backward pass can reach.
    fn tracked(&self) -> Vec<Tensor> {
        self.inputs().into_iter().filter(|input| input.track_op()).cloned().collect()
    }

    /// Runs a kernel where one applies, and the plain form elsewhere.
    fn apply(self) -> Result<Tensor> {
        #[cfg(feature = "cuda")]
        if self.inputs().into_iter().all(crate::cuda::takes) {
            return self.cuda();
        }
        if !self.inputs().into_iter().all(is_host_f32) {
            return self.plain();
        }
        let Forward { values, shape, saved } = in_pool(|| self.forward())?;
        let gradients = Arc::new(Mutex::new(Gradients::tracked(&self.inputs())));
        let mut chain = link_value()?;
        for input in lock(&gradients).wanted_among(&self.inputs()) {
            chain = input.apply_op2(&chain, Link(Arc::clone(&gradients)))?;
        }
        let values = Mutex::new(values);
        chain.apply_op1(Node { operation: self, saved, values, shape, gradients })
    }
}

/// The result of a forward kernel.
pub struct Forward<S> {
    /// The output, in row-major order.
    pub values: Vec<f32>,
    /// Its shape.
    pub shape: Shape,
    /// State for the backward kernel.
    pub saved: S,
}

/// The gradients of an operation's inputs, in row-major order.
pub struct Gradients {
    wanted: Vec<TensorId>,
    values: HashMap<TensorId, Vec<f32>>,
}

impl Gradients {
    fn tracked(inputs: &[&Tensor]) -> Self {
        let wanted = inputs.iter().filter(|input| input.track_op()).map(|input| input.id());
        Self { wanted: wanted.collect(), values: HashMap::new() }
    }

    /// The wanted inputs, each once.
    fn wanted_among<'a>(&self, inputs: &[&'a Tensor]) -> Vec<&'a Tensor> {
        let mut unique: Vec<&Tensor> = Vec::new();
        for &input in inputs {
            if self.wants(input) && unique.iter().all(|other| other.id() != input.id()) {
                unique.push(input);
            }
        }
        unique
    }

    /// Whether anything upstream needs this input's gradient.
    pub fn wants(&self, input: &Tensor) -> bool {
        self.wanted.contains(&input.id())
    }

    /// Adds to an input's gradient. `gradient` runs only if it is wanted.
    pub fn add(&mut self, input: &Tensor, gradient: impl FnOnce() -> Vec<f32>) {
        if !self.wants(input) {
            return;
        }
        match self.values.get_mut(&input.id()) {
            Some(total) => add_scaled(total, 1.0, &gradient()),
            None => drop(self.values.insert(input.id(), gradient())),
        }
    }

    /// Runs `backward` as if only the inputs that pass `keep` were wanted.
    pub(crate) fn restricted<T>(
        &mut self,
        keep: impl Fn(&TensorId) -> bool,
        backward: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let all = self.wanted.clone();
        self.wanted.retain(keep);
        let result = backward(self);
        self.wanted = all;
        result
    }
}

/// Moves to a rayon worker once, so that each parallel loop inside need not wake one and sleep.
pub(crate) fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn link_value() -> Result<Tensor> {
    Tensor::zeros((), DType::F32, &Device::Cpu)
}

struct Node<O: Operation> {
    operation: O,
    saved: O::Saved,
    values: Mutex<Vec<f32>>,
    shape: Shape,
    gradients: Arc<Mutex<Gradients>>,
}

impl<O: Operation> CustomOp1 for Node<O> {
    fn name(&self) -> &'static str {
        std::any::type_name::<O>()
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(std::mem::take(&mut lock(&self.values))), self.shape.clone()))
    }

    fn bwd(&self, _: &Tensor, output: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let (output, gradient) = (Host::new(output)?, Host::new(gradient)?);
        let mut gradients = Gradients::tracked(&self.operation.inputs());
        in_pool(|| self.operation.backward(&self.saved, &output, &gradient, &mut gradients))?;
        *lock(&self.gradients) = gradients;
        link_value().map(Some)
    }
}

struct Link(Arc<Mutex<Gradients>>);

impl CustomOp2 for Link {
    fn name(&self) -> &'static str {
        "link"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![0.0]), ().into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        chain: &Tensor,
        link: &Tensor,
        link_gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let gradient = match lock(&self.0).values.remove(&input.id()) {
            Some(values) => Tensor::from_vec(values, input.shape(), &Device::Cpu)?,
            None => input.zeros_like()?,
        };
        Ok((hand_over(link, input, gradient)?, chain.track_op().then(|| link_gradient.clone())))
    }
}
