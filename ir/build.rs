//! Compiles the C++ that exposes what MLIR's C API lacks, and links MLIR as a shared library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Archives that hold the C API's neighbours and are not part of `libMLIR.so`.
const STATIC_PARTS: [&str; 4] = ["libMLIRCAPI", "libMLIRExecutionEngine", "libMLIROptLib", "libMLIRRegisterAll"];

fn main() {
    println!("cargo:rerun-if-changed=cpp");
    let prefix = env::var_os("MLIR_SYS_220_PREFIX");
    let tools = prefix.map_or_else(PathBuf::new, |prefix| Path::new(&prefix).join("bin"));
    let config = |flag: &str| {
        let output = Command::new(tools.join("llvm-config")).arg(flag).output();
        let output = output.expect("llvm-config 22 is missing: run `make`, or set MLIR_SYS_220_PREFIX");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    };
    let (libraries, headers) = (config("--libdir"), config("--includedir"));
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());

    // All but one file form a single unit, since reading MLIR's headers is most of the work.
    let on_llvm = Path::new("cpp/llvm.cpp");
    let on_mlir = files_in(Path::new("cpp")).filter(|file| file != on_llvm);
    fs::write(out.join("mlir.cpp"), on_mlir.map(|file| format!("#include {file:?}\n")).collect::<String>()).unwrap();
    // With g++, the type ids of traits would differ from the library's.
    cc::Build::new()
        .cpp(true)
        .compiler(tools.join("clang++"))
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .flags(["-fno-exceptions", "-DNDEBUG", "-I.", "-isystem", &headers])
        .files([&out.join("mlir.cpp"), on_llvm])
        .compile("qopt_ir_cpp");

    fs::write(out.join("libMLIR-C.so"), c_api_linker_script(&libraries)).unwrap();
    expose_shared_libraries(&libraries, &out);
    println!("cargo:rustc-link-search={}", out.display());
    println!("cargo:rustc-env=QOPT_LLVM_BINDIR={}", config("--bindir"));
    println!("cargo:rustc-env=QOPT_LLVM_LIBDIR={libraries}");
    println!("cargo:libdir={libraries}");
    println!("cargo:bindir={}", config("--bindir"));
}

/// Distributions ship the C API only as archives, while mlir-sys asks for `libMLIR-C.so`.
fn c_api_linker_script(libraries: &str) -> String {
    let archives: Vec<String> = files_in(Path::new(libraries))
        .filter(|file| {
            let name = file.file_name().unwrap().to_string_lossy();
            name.ends_with(".a") && STATIC_PARTS.iter().any(|part| name.starts_with(part))
        })
        .map(|file| format!("{file:?}"))
        .collect();
    format!("GROUP({})\n", archives.join(" "))
}

/// A build script cannot give its dependents an rpath, but `cargo test` and `cargo run` find what is in `out`.
fn expose_shared_libraries(libraries: &str, out: &Path) {
    for library in files_in(Path::new(libraries)) {
        let link = out.join(library.file_name().unwrap());
        if library.file_name().unwrap().to_string_lossy().contains(".so.") && !link.is_symlink() {
            std::os::unix::fs::symlink(&library, link).unwrap();
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let mut files: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.into_iter()
}
