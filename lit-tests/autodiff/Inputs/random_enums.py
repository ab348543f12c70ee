"""Prints a Rust program that differentiates random functions on enums, whose members overlay floats, integers and
pointers. Each function prints whether it agrees with finite differences.

random_enums.py SEED...
"""

import random
import sys
from pathlib import Path

NUMBER = "x[i] * x[i / 2]"
# A field's type, how it is made, and its worth given a reference `@`.
FIELDS = {
    "f64": (NUMBER, "*@"),
    "f32": ("i as f32 + 0.5", "*@ as f64"),
    "u32": ("i as u32", "*@ as f64 * 0.1"),
    "usize": ("i", "*@ as f64 * 0.1"),
    "Box<f64>": (f"Box::new({NUMBER})", "**@"),
    "Vec<f64>": (f"vec![{NUMBER}; 2]", "@[1]"),
    "Option<f64>": (f"(i % 2 == 0).then_some({NUMBER})", "@.unwrap_or(0.3)"),
    "[f64; 2]": (f"[{NUMBER}, x[0]]", "@[0] * @[1]"),
    "Box<E>": ("Box::new(e.clone())", "worth(@)"),
    "Vec<E>": ("vec![e.clone()]", "worth(&@[0])"),
    "bool": ("i % 3 == 0", "*@ as u8 as f64"),
    "std::rc::Rc<f64>": (f"std::rc::Rc::new({NUMBER})", "**@"),
}
CHANGES = {"f64": "@ * s", "Box<f64>": "Box::new(*@ * s)", "f32": "@ * 2.0"}
STEPS = [
    "e = n; t += worth(&e);",
    "let old = std::mem::replace(&mut e, n); t += worth(&touch(old, x[1]));",
    "e = touch(n, x[2]); all.push(e.clone());",
    "all.push(touch(n, x[1])); all.swap(0, i - 1); e = all[i / 2].clone();",
    "e = if x[i] > 0.0 { touch(n, t) } else { all.push(n); touch(e, x[3]) }; t += worth(&e);",
]


def variant(number, parts):
    return f"V{number}({', '.join(parts)})"


def pattern(number, fields):
    return "E::" + variant(number, (f"a{k}" for k in range(len(fields))))


def worth(fields):
    terms = (f"{k + 1}.0 * ({FIELDS[field][1].replace('@', f'a{k}')})" for k, field in enumerate(fields))
    return f"(0.2 + {' + '.join(terms)}).sin()"


def module(seed):
    choices = random.Random(seed)

    def some_fields():
        return [choices.choice(list(FIELDS)) for _ in range(choices.randint(1, 3))]

    variants = list(enumerate([["f64"]] + [some_fields() for _ in range(choices.randint(2, 3))]))
    made = (f"{k} => E::{variant(k, (FIELDS[field][0] for field in fields))}," for k, fields in variants)
    number, fields = variants[choices.randrange(len(variants))]
    changed = variant(number, (CHANGES.get(field, "@").replace("@", f"a{k}") for k, field in enumerate(fields)))
    return f"""mod seed{seed} {{
    #[derive(Clone)]
    enum E {{ {", ".join(variant(*each) for each in variants)} }}
    fn worth(e: &E) -> f64 {{ match e {{ {", ".join(f"{pattern(k, v)} => {worth(v)}" for k, v in variants)} }} }}
    {choices.choice(["", "#[inline(never)]"])}
    fn touch(e: E, s: f64) -> E {{ match e {{ {pattern(number, fields)} => E::{changed}, other => other }} }}
    pub fn f(x: &[f64]) -> f64 {{
        let (mut e, mut t, mut all) = (E::V0(x[0]), 0.5, Vec::<E>::new());
        for i in 1..x.len() {{
            let n = match i % {len(variants)} {{ {" ".join(made)} _ => unreachable!() }};
            {choices.choice(STEPS)}
        }}
        t + worth(&e) + all.into_iter().map(|e| worth(&touch(e, x[4]))).sum::<f64>()
    }}
}}
use seed{seed}::f as f{seed};"""


def main():
    seeds = [int(seed) for seed in sys.argv[1:]]
    print("#![allow(warnings)]", (Path(__file__).parent / "check.rs").read_text(), *map(module, seeds), sep="\n")
    print("fn main() {", *(f"agree!(f{seed});" for seed in seeds), "}")


if __name__ == "__main__":
    main()
