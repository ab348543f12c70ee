//! Lets the extension find LLVM's libraries.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", std::env::var("DEP_QOPT_IR_CPP_LIBDIR").unwrap());
}
