//! Products whose left rows overlap, by Winograd's F(4, 4) where the windows are long.
//!
//! Cut into blocks of one hop, such a product is a convolution whose taps are matrices. Seven
//! multiplications then give four taps' share of four rows, in place of sixteen. They are made at
//! the points 0, ±1, ±2 and ±1/2. What is left after the last four taps is multiplied directly.

use darboost_dsp_kernels::add_scaled;

use super::lanes::{Planes, map_entries};
use super::product::{Packed, Product, lanes};
use super::{Matrix, Scratch};

/// Rows, and taps, that are taken together.
const GROUP: usize = 4;
const POINTS: [f32; 7] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5];
/// The point whose product reaches every row unscaled.
const UNIT_POINT: usize = 1;

/// Each point's result has the coefficients of the polynomial whose roots are the other points.
#[inline(always)]
fn blocks_to_points([a, b, c, d, e, f, g]: [f32; 7]) -> [f32; 7] {
    let pair = |point: f32, [sum, product]: [f32; 2]| {
        let even = c.mul_add(product, e.mul_add(-sum, g));
        let odd = b.mul_add(product, d.mul_add(-sum, f));
        [odd.mul_add(point, even), odd.mul_add(-point, even)]
    };
    // The sum and product are of the other two pairs' squares.
    let [one, two, half] = [pair(1.0, [4.25, 1.0]), pair(2.0, [1.25, 0.25]), pair(0.5, [5.0, 4.0])];
    [(c - e).mul_add(5.25, g - a), one[0], one[1], two[0], two[1], half[0], half[1]]
}

/// Row `n` is the sum of each product times its point to the power `n`.
#[inline(always)]
fn points_to_rows([zero, a, b, c, d, e, f]: [f32; 7]) -> [f32; GROUP] {
    let sum =
        |[one, two, half]: [f32; 3], power: f32| half.mul_add(1.0 / power, two.mul_add(power, one));
    let (even, odd) = ([a + b, c + d, e + f], [a - b, c - d, e - f]);
    [zero + sum(even, 1.0), sum(odd, 2.0), sum(even, 4.0), sum(odd, 8.0)]
}

/// The adjoint of [`points_to_rows`].
#[inline(always)]
fn gradients_to_points([a, b, c, d]: [f32; GROUP]) -> [f32; 7] {
    let pair = |point: f32| {
        let (even, odd) = (c.mul_add(point * point, a), d.mul_add(point * point, b));
        [odd.mul_add(point, even), odd.mul_add(-point, even)]
    };
    let [one, two, half] = [pair(1.0), pair(2.0), pair(0.5)];
    [a, one[0], one[1], two[0], two[1], half[0], half[1]]
}

/// How much of a tap goes into a point's weights.
fn share(point: f32, tap: usize) -> f32 {
    let others = POINTS.iter().filter(|&&other| other != point);
    point.powi(tap as i32) / others.map(|other| point - other).product::<f32>()
}

/// The shape of a product whose left rows have `depth` values, and start `hop` values apart.
#[derive(Clone, Copy)]
pub(super) struct Sliding {
    hop: usize,
    depth: usize,
    width: usize,
    /// Groups of taps that go through the points: all that there are, or none.
    tap_groups: usize,
}

impl Sliding {
    pub(super) fn new(hop: usize, depth: usize, width: usize) -> Self {
        let direct = Self { hop, depth, width, tap_groups: 0 };
        let fast = Self { tap_groups: depth / (GROUP * hop), ..direct };
        if fast.cost() < direct.cost() { fast } else { direct }
    }

    /// The time that a row takes, in multiply-adds of a vector.
    pub(super) fn cost(self) -> f64 {
        let (inputs, outputs) = (self.hop.div_ceil(lanes()), self.width.div_ceil(lanes()));
        let transforms = if self.tap_groups > 0 { 8 * inputs + 12 * outputs } else { 0 };
        let depth = POINTS.len() * self.point_depth() / GROUP + self.depth - self.rest_start();
        // A panel of one vector is bound by its loads.
        depth as f64 * (outputs as f64).max(1.3) + transforms as f64
    }

    /// Products must have a multiple of this many rows.
    pub(super) fn row_multiple(self) -> usize {
        if self.tap_groups > 0 { GROUP } else { 1 }
    }

    /// The right operand, `[depth, width]`, and a `bias` that repeats along each row.
    pub(super) fn weights(self, matrix: &[f32], bias: &[f32]) -> Weights {
        let (taps, rest) = matrix.split_at(self.rest_start() * self.width);
        let block = self.hop * self.width;
        let at_point = |point: f32| {
            let mut weights = vec![0.0; self.tap_groups * block];
            for (tap, values) in taps.chunks(block).enumerate() {
                add_scaled(&mut weights[tap / GROUP * block..], share(point, tap % GROUP), values);
            }
            Packed::new(Matrix::new(&weights, self.width))
        };
        Weights {
            shape: self,
            points: (!taps.is_empty()).then(|| POINTS.map(at_point)),
            rest: (!rest.is_empty()).then(|| Packed::new(Matrix::new(rest, self.width))),
            bias: bias.to_vec(),
        }
    }

    /// The gradient of the right operand, as yet zero.
    pub(super) fn weight_gradient(self) -> WeightGradient {
        WeightGradient {
            shape: self,
            points: POINTS.map(|_| Product::zeros(self.point_depth(), self.width)),
            rest: Product::zeros(self.depth - self.rest_start(), self.width),
        }
    }

    fn point_depth(self) -> usize {
        self.tap_groups * self.hop
    }

    fn rest_start(self) -> usize {
        GROUP * self.point_depth()
    }

    /// The part of the left operand that is multiplied directly.
    fn rest(self, values: &[f32], rows: usize) -> Matrix<'_> {
        Matrix::windows(values, rows, self.depth, self.hop)
            .with_columns(self.rest_start()..self.depth)
    }

    fn left_points(self, values: &[f32], rows: usize) -> Points {
        Points::new(values, rows / GROUP + self.tap_groups - 1, self.hop, blocks_to_points)
    }
}

/// Groups of blocks at each of the seven points.
struct Points {
    values: Scratch,
    block: usize,
}

impl Points {
    /// Maps `N` blocks from the start of each group.
    #[inline(always)]
    fn new<const N: usize>(
        source: &[f32],
        groups: usize,
        block: usize,
        map: impl Fn([f32; N]) -> [f32; 7],
    ) -> Self {
        let plane_stride = Planes::stride_for(groups * block);
        let mut values = Scratch::stale(POINTS.len() * plane_stride);
        let blocks = std::array::from_fn(|index| {
            Matrix::windows(&source[index * block..], groups, block, GROUP * block)
        });
        map_entries(blocks, Planes { values: &mut values, plane_stride, row_stride: block }, map);
        Self { values, block }
    }

    /// `width` values from the start of each of a point's first blocks.
    fn windows(&self, point: usize, count: usize, width: usize) -> Matrix<'_> {
        let start = point * (self.values.len() / POINTS.len());
        Matrix::windows(&self.values[start..], count, width, self.block)
    }
}

pub(super) struct Weights {
    shape: Sliding,
    points: Option<[Packed; 7]>,
    rest: Option<Packed>,
    bias: Vec<f32>,
}

impl Weights {
    /// The product with the first `rows` windows of `values`, plus the bias.
    pub(super) fn times(&self, values: &[f32], rows: usize) -> Scratch {
        let mut product = match &self.points {
            Some(weights) => self.through_points(weights, values, rows),
            None => Product::filled(rows, self.shape.width, &self.bias),
        };
        if let Some(rest) = &self.rest {
            product.add(self.shape.rest(values, rows), rest);
        }
        product.into_values()
    }

    fn through_points(&self, weights: &[Packed; 7], values: &[f32], rows: usize) -> Product {
        let (groups, width) = (rows / GROUP, self.shape.width);
        let left = self.shape.left_points(values, rows);
        let products: [_; 7] = std::array::from_fn(|point| {
            let left = left.windows(point, groups, self.shape.point_depth());
            if point == UNIT_POINT {
                let mut product = Product::filled(groups, width, &self.bias);
                product.add(left, &weights[point]);
                return product;
            }
            Product::of(left, &weights[point])
        });
        let mut product = Product::stale(rows, width);
        map_entries(
            products.each_ref().map(|product| Matrix::new(product.values(), width)),
            Planes { values: product.values_mut(), plane_stride: width, row_stride: GROUP * width },
            points_to_rows,
        );
        product
    }
}

pub(super) struct WeightGradient {
    shape: Sliding,
    points: [Product; 7],
    rest: Product,
}

impl WeightGradient {
    /// Adds the share of the windows of `values` whose product has this `gradient`.
    pub(super) fn add(&mut self, values: &[f32], gradient: &[f32]) {
        let (shape, rows) = (self.shape, gradient.len() / self.shape.width);
        if shape.tap_groups > 0 {
            let (groups, left) = (rows / GROUP, shape.left_points(values, rows));
            let right = Points::new(gradient, groups, shape.width, gradients_to_points);
            for (point, sum) in self.points.iter_mut().enumerate() {
                let left = left.windows(point, groups, shape.point_depth());
                sum.add_once(left.transposed(), right.windows(point, groups, shape.width));
            }
        }
        if shape.rest_start() < shape.depth {
            self.rest.add_once(
                shape.rest(values, rows).transposed(),
                Matrix::new(gradient, shape.width),
            );
        }
    }

    /// The sum so far, `[depth, width]`.
    pub(super) fn total(&self) -> Vec<f32> {
        let block = self.shape.hop * self.shape.width;
        let mut total = vec![0.0; GROUP * self.shape.tap_groups * block];
        for (tap, total) in total.chunks_mut(block).enumerate() {
            for (point, sum) in POINTS.into_iter().zip(&self.points) {
                add_scaled(total, share(point, tap % GROUP), &sum.values()[tap / GROUP * block..]);
            }
        }
        total.extend_from_slice(self.rest.values());
        total
    }
}

#[cfg(test)]
mod tests {
    use darboost_dsp_kernels::{Seed, norm};

    use super::*;

    fn relative_error(mut actual: Vec<f32>, expected: &[f32]) -> f64 {
        assert_eq!(actual.len(), expected.len());
        add_scaled(&mut actual, -1.0, expected);
        norm(&actual) / norm(expected)
    }

    #[test]
    fn the_points_give_the_direct_product_and_its_gradient() {
        for (hop, depth, width, rows) in
            [(1, 4, 1, 4), (3, 14, 5, 8), (32, 256, 16, 132), (20, 230, 24, 40)]
        {
            let shape = Sliding { hop, depth, width, tap_groups: depth / (GROUP * hop) };
            let [values, weights, bias, gradient] =
                [(1, (rows - 1) * hop + depth), (2, depth * width), (3, width), (4, rows * width)]
                    .map(|(seed, len)| Seed::new(seed).normal(len));
            let left = Matrix::windows(&values, rows, depth, hop);

            let product = shape.weights(&weights, &bias).times(&values, rows).to_vec();
            let error =
                relative_error(product, &left.times_plus(Matrix::new(&weights, width), &bias));
            assert!(error < 2e-6, "{error}");

            let mut sum = shape.weight_gradient();
            sum.add(&values, &gradient);
            let error = relative_error(
                sum.total(),
                &left.transposed().times(Matrix::new(&gradient, width)),
            );
            assert!(error < 2e-6, "{error}");
        }
    }
}
