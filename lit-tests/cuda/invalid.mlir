// RUN: qopt %s --split-input-file --verify-diagnostics

func.func @no_threads(%n: i32) {
  // expected-error @+1 {{has a `simt.threads` as its last op}}
  simt.launch(%n, %n, %n) : (i32, i32, i32) -> () {
  ^grid(%x: i32, %y: i32, %z: i32):
    simt.yield() : () -> ()
  }
  return
}

// -----

func.func @uneven_blocks(%n: i32) {
  // expected-error @+1 {{gives all blocks the same number of threads}}
  simt.launch(%n, %n, %n) : (i32, i32, i32) -> () {
  ^grid(%x: i32, %y: i32, %z: i32):
    simt.threads(%x, %n, %n) : (i32, i32, i32) -> () {
    ^block(%u: i32, %v: i32, %w: i32):
      simt.yield() : () -> ()
    }
    simt.yield() : () -> ()
  }
  return
}

// -----

func.func @barrier_of_blocks(%n: i32) {
  simt.launch(%n, %n, %n) : (i32, i32, i32) -> () {
  ^grid(%x: i32, %y: i32, %z: i32):
    // expected-error @+1 {{belongs in a thread, or in a function}}
    simt.barrier() : () -> ()
    simt.yield() : () -> ()
  }
  return
}

// -----

func.func @unsized(%bytes: i64) {
  // expected-error @+1 {{is `dynamic` or has a constant size}}
  %memory = simt.shared(%bytes) : (i64) -> !llvm.ptr
  return
}

// -----

func.func @narrow_shuffle(%word: i32, %byte: i8) {
  // expected-error @+1 {{moves a number of 32 or 64 bits}}
  %other = simt.shuffle(%word, %byte, %word) : (i32, i8, i32) -> i8
  return
}

// -----

func.func @fourth_axis() {
  // expected-error @+1 {{an `axis` from 0 to 2}}
  %w = simt.coordinate() {of = "thread", axis = 3} : () -> i32
  return
}
