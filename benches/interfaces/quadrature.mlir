// The integral of exp(-a x) sin(x) over [0, 1], by the rectangle rule with n points.
func.func @integral(%a: f64, %n: i64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %points = arith.sitofp %n : i64 to f64
  %h = arith.divf %one, %points : f64
  %rate = arith.negf %a : f64
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%partial = %zero) -> f64 : i64 {
    %place = arith.sitofp %i : i64 to f64
    %x = arith.mulf %place, %h : f64
    %exponent = arith.mulf %rate, %x : f64
    %decay = math.exp %exponent : f64
    %wave = math.sin %x : f64
    %term = arith.mulf %decay, %wave : f64
    %next = arith.addf %partial, %term : f64
    scf.yield %next : f64
  }
  %integral = arith.mulf %sum, %h : f64
  return %integral : f64
}

func.func @forward(%a: f64, %n: i64) -> f64 {
  %one = arith.constant 1.0 : f64
  %slope = ad.forward @integral(%a, %one, %n) {activity = ["dup", "const"]} : (f64, f64, i64) -> f64
  return %slope : f64
}

func.func @batched(%a: f64, %t: f64, %u: f64, %v: f64, %w: f64, %n: i64) -> (f64, f64, f64, f64) {
  %slopes:4 = ad.forward @integral(%a, %t, %u, %v, %w, %n) {activity = ["dup", "const"], width = 4}
      : (f64, f64, f64, f64, f64, i64) -> (f64, f64, f64, f64)
  return %slopes#0, %slopes#1, %slopes#2, %slopes#3 : f64, f64, f64, f64
}
