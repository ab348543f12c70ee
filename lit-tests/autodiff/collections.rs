// RUN: qopt build %s -o %t && %t | FileCheck %s
// CHECK-COUNT-8: agrees

use std::collections::{BTreeMap, HashMap, VecDeque};

include!("Inputs/check.rs");

enum Expression {
    Number(f64),
    Input(usize),
    Sum(Vec<Expression>),
    Product(Box<Expression>, Box<Expression>),
}

fn grow(depth: usize, x: &[f64]) -> Expression {
    match depth {
        0 => Expression::Input(3),
        1 => Expression::Number(x[1] * x[2]),
        _ if depth % 2 == 0 => Expression::Sum((0..depth).map(|less| grow(less, &x[less % 2..])).collect()),
        _ => Expression::Product(Box::new(grow(depth - 1, x)), Box::new(Expression::Number(x[0]))),
    }
}

fn evaluate(expression: &Expression, x: &[f64]) -> f64 {
    match expression {
        Expression::Number(value) => *value,
        Expression::Input(index) => x[*index],
        Expression::Sum(terms) => terms.iter().map(|term| evaluate(term, x).sin()).sum(),
        Expression::Product(a, b) => evaluate(a, x) * evaluate(b, x),
    }
}

fn tree(x: &[f64]) -> f64 {
    evaluate(&grow(x.len() - 2, x), x)
}

fn sorted(x: &[f64]) -> f64 {
    let mut ranked: Vec<(f64, u32)> = (0..40).map(|i| (x[i % 8] * (1.0 + 0.1 * i as f64), i as u32)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.iter().fold(0.0, |total, (value, index)| 0.9 * total + value * f64::from(*index))
}

fn hashed(x: &[f64]) -> f64 {
    let mut sums = HashMap::new();
    (0..40).for_each(|i| *sums.entry(i % 13).or_insert(0.5) *= 1.0 + x[i % 8]);
    sums[&3] * sums[&7] + sums[&12]
}

fn ordered(x: &[f64]) -> f64 {
    let mut map: BTreeMap<usize, f64> = BTreeMap::new();
    (0..60).for_each(|i| *map.entry(i * 7 % 31).or_default() += x[i % 8] * x[0]);
    map.values().fold(1.0, |total, value| total.cos() + value)
}

fn queued(x: &[f64]) -> f64 {
    let mut queue: VecDeque<Option<f64>> = x.iter().map(|&x| (x > -0.5).then_some(x)).collect();
    for _ in 0..20 {
        let front = queue.pop_front().flatten().unwrap_or(0.3);
        queue.push_back(Some(front.sin() + x[1]));
        queue.push_back(None);
    }
    queue.iter().flatten().product()
}

fn dynamic(x: &[f64]) -> f64 {
    let stage = |(i, &a): (usize, &f64)| -> Box<dyn Fn(f64) -> f64> {
        if i % 2 == 0 { Box::new(move |t| (a * t).cos()) } else { Box::new(move |t| a + t / i as f64) }
    };
    let stages: Vec<_> = x.iter().enumerate().map(stage).collect();
    std::hint::black_box(&stages).iter().fold(x[0], |t, stage| stage(t))
}

fn rows(x: &[f64]) -> f64 {
    let mut grid = vec![x.to_vec(); 3];
    grid[1].reverse();
    grid.swap(0, 1);
    let [mut a, b] = [grid[0].clone(), grid.concat()];
    a.extend_from_slice(&b[5..]);
    a.chunks(3).map(|chunk| chunk.iter().product::<f64>() / chunk.len() as f64).sum()
}

fn fast_exp(x: &[f64]) -> f64 {
    x.iter().map(|a| f64::from_bits((6497320848556798.0 * a + 4606985713057410560.0) as u64)).sum()
}

fn main() {
    agree!(fast_exp);
    agree!(tree);
    agree!(sorted);
    agree!(hashed);
    agree!(ordered);
    agree!(queued);
    agree!(dynamic);
    agree!(rows);
}
