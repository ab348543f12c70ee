//! Random `--args`: each must be refused, or give an array that prints as what reads back the same.
//!
//! It tries a fixed number, or goes on for `QOPT_FUZZ_SECONDS`.

use fastrand::Rng;
use qopt::array::{Array, from_text};
use qopt_ir::{Context, Registry};
use std::time::Instant;

const TYPES: &str = "f64 f16 bf16 i1 i8 ui64 index complex<f32> tensor<f32> tensor<2xi32> tensor<?x2xf64> tensor<0x3xi1> \
    memref<?xcomplex<f64>> tensor<?x?xui8> tensor<4000000000x4000000000xf64>";
const ATOMS: &str =
    r#"0 1 -1 255 -129 0.5 -0.0 1e308 1e999 18446744073709551615 true null NaN -Infinity "Infinity" "x" {} é"#;

fn value(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return rng.choice(ATOMS.split(' ').collect::<Vec<_>>()).unwrap().into();
    }
    let items: Vec<_> = (0..[2, 2, 2, 1, 0][rng.usize(..5)]).map(|_| value(rng, depth - 1)).collect();
    format!("[{}]", items.join(","))
}

#[test]
fn arguments_are_refused_or_survive_printing() {
    let context = Context::new(&Registry::new());
    let types: Vec<_> = TYPES.split_whitespace().map(|text| context.parse_type(text)).collect();
    let seconds = std::env::var("QOPT_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (mut rng, start, mut tried, mut accepted) = (Rng::with_seed(1), Instant::now(), 0, 0);
    while tried < 20_000 || start.elapsed().as_secs() < seconds {
        tried += 1;
        let (depth, ty) = (rng.u32(..3), types[rng.usize(..types.len())]);
        let mut letters: Vec<_> = value(&mut rng, depth).chars().collect();
        if rng.u8(..4) == 0 {
            let (from, to) = (rng.usize(..letters.len()), rng.usize(..letters.len()));
            letters[to] = letters[from];
        }
        let text = String::from_iter(letters);
        let Ok(array) = from_text(&text).and_then(|json| Array::from_json(&json, ty)) else { continue };
        let again = Array::from_json(&from_text(&array.to_string()).unwrap(), ty).unwrap();
        assert_eq!(again.bytes, array.bytes, "{text} as {ty}");
        accepted += 1;
    }
    assert!(accepted > tried / 20, "only {accepted} of {tried} were valid");
}
