//! A function that gives another's value and gradients.

use anyhow::{Result, bail, ensure};
use qopt_ad::{Activity, Mode, Request};
use qopt_ir::{Builder, Function, Symbols, Value};

pub struct Gradient {
    /// Takes the same arguments, and then a zeroed shadow for each of `shadowed`.
    pub function: Function,
    /// The places of the wanted memrefs among the arguments.
    pub shadowed: Vec<usize>,
}

/// Adds a function that returns the value of `function`, then its gradient for each argument in `wanted`.
pub fn add_function(function: Function, wanted: &[usize]) -> Result<Gradient> {
    let (name, (inputs, results)) = (function.symbol(), function.signature());
    let value_type = match results[..] {
        [ty] if ty.element().is_float() && ty.shape().iter().all(|&extent| extent == 1) && !ty.is_memref() => ty,
        _ => bail!(
            "--grad needs a function whose one result is a real number, but `{name}` is a `{}`",
            function.function_type()
        ),
    };
    let mut activities = vec![Activity::Const; inputs.len()];
    for &index in wanted {
        let Some(ty) = inputs.get(index) else {
            bail!("--grad names argument {index}, but `{name}` takes {}", inputs.len())
        };
        ensure!(
            ty.element().is_float() || ty.element().is_complex(),
            "argument {index} of `{name}` is a `{ty}`, which has no gradient"
        );
        activities[index] = if ty.is_memref() { Activity::Dup } else { Activity::Active };
    }
    let with = |activity| (0..inputs.len()).filter(|&index| activities[index] == activity).collect::<Vec<_>>();
    let (shadowed, active) = (with(Activity::Dup), with(Activity::Active));

    let parameters: Vec<_> = inputs.iter().copied().chain(shadowed.iter().map(|&index| inputs[index])).collect();
    let outputs: Vec<_> = std::iter::once(value_type).chain(wanted.iter().map(|&index| inputs[index])).collect();
    let gradient = Symbols::new(*function).add_function("qopt.gradient", &parameters, &outputs, function.location());
    let (b, body) = (Builder::at_end(gradient.body()), gradient.body());
    b.load_dialect("ad");
    let shadow = |index| shadowed.binary_search(&index).ok().map(|place| body.argument(inputs.len() + place));
    let mut operands: Vec<_> =
        (0..inputs.len()).flat_map(|index| [Some(body.argument(index)), shadow(index)]).flatten().collect();
    operands.push(b.float(value_type, 1.0));
    let request =
        Request { primal: true, ..Request::new(Mode::Reverse, function, activities.clone()) }.build(&b, &operands);
    // As in JAX, the gradient for x + iy is ∂/∂x - i ∂/∂y.
    let conjugate =
        |z: Value| if z.ty().is_tensor() && z.ty().element().is_complex() { b.apply("chlo.conj", &[z]) } else { z };
    let returned = |index| active.binary_search(&index).ok().map(|place| conjugate(request.result(1 + place)));
    let gradients = wanted.iter().filter_map(|&index| shadow(index).or_else(|| returned(index)));
    b.func_return(&std::iter::once(request.result(0)).chain(gradients).collect::<Vec<_>>());
    Ok(Gradient { function: gradient, shadowed })
}
