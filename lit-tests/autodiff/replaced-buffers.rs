// Seeds and gradients stay with a `Vec` whose buffer the function replaces.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// CHECK-COUNT-5: agrees

use std::ffi::c_void;

unsafe extern "C" {
    fn __enzyme_autodiff(function: *const c_void, ...);
    static enzyme_dup: i32;
}

struct State {
    x: Vec<f64>,
    y: Vec<f64>,
}

impl State {
    fn new(value: impl Fn(usize) -> f64) -> Self {
        let mut y = vec![1e3; 4];
        y.clear();
        y.extend((3..6).map(&value));
        Self { x: (0..3).map(value).collect(), y }
    }

    fn numbers(&self) -> Vec<f64> {
        [&self.x[..], &self.y[..]].concat()
    }

    fn mixed(&self) -> Vec<f64> {
        self.x.iter().zip(&self.y).map(|(x, y)| x.sin() * y + self.x[0]).collect()
    }
}

extern "C" fn moved(s: &mut State) {
    s.y = s.mixed();
}

extern "C" fn swapped(s: &mut State) {
    s.y[1] *= s.x[2];
    std::mem::swap(&mut s.x, &mut s.y);
}

extern "C" fn rotated(s: &mut State) {
    let next = s.mixed();
    s.y = std::mem::replace(&mut s.x, next);
}

extern "C" fn pushed(s: &mut State) {
    for i in 0..3 {
        s.y.push(s.y[i] * s.x[i]);
        s.y[i] *= s.y[i + 3];
    }
}

extern "C" fn pushed_in_place(s: &mut State) {
    s.y.push(s.y[0] * s.x[0]);
    s.y[1] *= s.y[3];
}

macro_rules! follows {
    ($($f:ident),*) => {$({
        let (input, seed) = (|place| (1.0 + 2.3 * place as f64).sin(), |place| 1.0 + 0.25 * place as f64);
        let (mut state, mut shadow) = (State::new(input), State::new(seed));
        unsafe { __enzyme_autodiff($f as *const c_void, enzyme_dup, &mut state, &mut shadow) };
        let loss = |i, shift| {
            let mut moved = State::new(|place| input(place) + if place == i { shift } else { 0.0 });
            $f(&mut moved);
            (0..6).map(|place| seed(place) * moved.numbers()[place]).sum::<f64>()
        };
        let gradient = shadow.numbers();
        match (0..gradient.len()).all(|i| (gradient[i] - (loss(i, 1e-6) - loss(i, -1e-6)) / 2e-6).abs() < 1e-6) {
            true => println!("{} agrees", stringify!($f)),
            false => println!("{} differs: {gradient:?}", stringify!($f)),
        }
    })*};
}

fn main() {
    follows!(moved, swapped, rotated, pushed, pushed_in_place);
}
