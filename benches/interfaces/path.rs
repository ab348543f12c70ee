//! The same as path.c, with slices and iterators. The mode is the second argument.

use std::ffi::c_void;
use std::hint::black_box;
use std::time::Instant;

unsafe extern "C" {
    fn __enzyme_autodiff(function: *const c_void, ...);
    fn __enzyme_fwddiff(function: *const c_void, ...);
    static enzyme_const: i32;
    static enzyme_dup: i32;
    static enzyme_dupnoneed: i32;
    static enzyme_width: i32;
}

unsafe extern "C" fn length(n: usize, start: *const f64, out: *mut f64) {
    let x = unsafe { std::slice::from_raw_parts(start, n) };
    let total = x.windows(2).map(|pair| (1.0 + (pair[1] - pair[0]).powi(2)).sqrt() * (-pair[1]).exp()).sum();
    unsafe { *out = total };
}

#[inline(never)]
#[rustfmt::skip]
fn derivative(mode: &str, x: &[f64], directions: &mut [f64], slopes: &mut [f64; 4]) {
    let (f, n, x, mut value) = (length as *const c_void, x.len(), x.as_ptr(), 0.0f64);
    slopes[0] = 1.0;
    let (d, s, out) = (directions.as_mut_ptr(), slopes.as_mut_ptr(), &raw mut value);
    unsafe {
        match mode {
            "0" => __enzyme_autodiff(f, enzyme_const, n, enzyme_dup, x, d, enzyme_dupnoneed, out, s),
            "1" => __enzyme_fwddiff(f, enzyme_const, n, enzyme_dup, x, d, enzyme_dup, out, s),
            _ => __enzyme_fwddiff(
                f, enzyme_width, 4, enzyme_const, n,
                enzyme_dup, x, d, d.add(n), d.add(2 * n), d.add(3 * n),
                enzyme_dup, out, s, s.add(1), s.add(2), s.add(3),
            ),
        }
    }
}

fn best_time(mut run: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_secs_f64()
    };
    (0..30).map(once).fold(f64::MAX, f64::min)
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let n: usize = if arguments[1] == "large" { 500_000 } else { 5_000 };
    let x: Vec<f64> = (0..n).map(|i| (i as f64).sin()).collect();
    let mut directions: Vec<f64> = (0..4 * n).map(|i| (i as f64).cos()).collect();
    let mut slopes = [0.0; 4];
    println!("primal_s {}", best_time(|| unsafe { length(n, black_box(x.as_ptr()), black_box(&mut 0.0)) }));
    println!("gradient_s {}", best_time(|| derivative(&arguments[2], &x, &mut directions, &mut slopes)));
    println!("checksum {}", slopes.iter().sum::<f64>());
}
