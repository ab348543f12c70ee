//! What the processor that a function is compiled for offers to vector code.

use qopt_ir::{Op, Type};

#[derive(Clone, Copy)]
pub struct Target {
    /// The size of a vector register.
    pub vector_bytes: i64,
    /// Whether a fused multiply-add is one instruction.
    pub has_fma: bool,
    /// Whether a load or store under a mask is one instruction.
    pub has_masked_memory: bool,
    /// Whether a store under a mask is as quick as a plain one.
    pub has_mask_registers: bool,
    /// The letter that names this register width in the x86-64 vector function ABI.
    pub vector_abi: Option<char>,
}

impl Target {
    /// From the `target_features` of the function around `op`, or else of another in its module, or else of the host.
    pub fn of(op: Op) -> Self {
        let features = |op: Op| op.attr("target_features");
        let own = std::iter::once(op).chain(op.ancestors()).find_map(features);
        let others = || std::iter::successors(op.module().body().first(), |op| op.next()).find_map(features);
        match own.or_else(others).map(|features| features.to_string()) {
            Some(features) => Self::with(|feature| features.contains(&format!("\"+{feature}\""))),
            None => Self::with(host_has),
        }
    }

    fn with(has: impl Fn(&str) -> bool) -> Self {
        let (vector_bytes, vector_abi) = match () {
            _ if has("avx512f") => (64, Some('e')),
            _ if has("avx2") => (32, Some('d')),
            _ if has("avx") => (32, None),
            _ if has("sse2") => (16, Some('b')),
            _ => (16, None),
        };
        Self {
            vector_bytes,
            has_fma: has("fma") || has("avx512f") || has("neon"),
            has_masked_memory: has("avx"),
            has_mask_registers: has("avx512f"),
            vector_abi,
        }
    }

    /// How many elements of a type fill a register.
    pub fn lanes(self, element: Type) -> i64 {
        (self.vector_bytes / element.size().unwrap_or(8)).max(1)
    }

    /// The lanes for short loops and scattered accesses, which gain nothing from registers of more than 32 bytes.
    pub fn modest_lanes(self, element: Type) -> i64 {
        Self { vector_bytes: self.vector_bytes.min(32), ..self }.lanes(element)
    }
}

#[cfg(target_arch = "x86_64")]
fn host_has(feature: &str) -> bool {
    match feature {
        "avx512f" => is_x86_feature_detected!("avx512f"),
        "avx2" => is_x86_feature_detected!("avx2"),
        "avx" => is_x86_feature_detected!("avx"),
        "fma" => is_x86_feature_detected!("fma"),
        _ => feature == "sse2",
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn host_has(feature: &str) -> bool {
    cfg!(target_arch = "aarch64") && feature == "neon"
}
