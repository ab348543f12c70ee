// Checks of indices, chunks and a `Vec` of scratch leave a loop counted and vectorised. Forward mode checks the gradients.
// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s --check-prefix=REMARKS
// RUN: %t | FileCheck %s
// RUN: not %t too-long 2>&1 | FileCheck %s --check-prefix=PANIC

// REMARKS-NOT: not counted
// REMARKS: checks are made once
// REMARKS-NOT: not counted

use std::hint::black_box;

fn indexed(x: &[f64], rows: usize, width: usize) -> f64 {
    let (mut scratch, mut total) = (vec![0.0; width], 0.0);
    for i in 0..rows {
        for j in 0..width {
            scratch[j] += x[i * width + j] * x[j];
        }
        total += scratch.iter().map(|value| value.sin()).sum::<f64>();
    }
    total
}

fn chunked(x: &[f64], _: usize, width: usize) -> f64 {
    let row = |row: &[f64]| row.iter().zip(x).map(|(a, b)| a * b).sum::<f64>().tanh();
    if width == 0 { 0.0 } else { x.chunks_exact(width).map(row).sum() }
}

// The last row would be out of range, but is never reached.
fn guarded(x: &[f64], rows: usize, width: usize) -> f64 {
    let mut total = 0.0;
    for i in 0..rows + 100 {
        if x[i % 7] > 0.0 && i < rows {
            for j in 0..width {
                total += x[i * width + j].sin() * x[j];
            }
        }
    }
    total
}

macro_rules! check {
    ($f:ident) => {
        let x: Vec<f64> = (0..63).map(|i| (1.7 * i as f64 + 1.0).sin()).collect();
        // PANIC: the len is 63 but the index is 63
        let most = if std::env::args().len() > 1 { 8 } else { 7 };
        let agrees = [(0, 3), (3, 0), (1, 1), (5, 4), (most, 9)].map(black_box).into_iter().all(|(rows, width)| {
            let mut dx = vec![0.0; x.len()];
            let value = qopt::gradient!(x => dx; $f(x, rows, width));
            let (slope, squares) = (qopt::tangent!(x => dx; $f(x, rows, width)), dx.iter().map(|d| d * d).sum::<f64>());
            (value - $f(&x, rows, width)).abs() < 1e-9 && (slope - squares).abs() < 1e-9 * (1.0 + squares)
        });
        println!("{} {agrees}", stringify!($f));
    };
}

fn main() {
    check!(indexed); // CHECK: indexed true
    check!(chunked); // CHECK: chunked true
    check!(guarded); // CHECK: guarded true
}
