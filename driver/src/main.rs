#[global_allocator]
static ALLOCATOR: qopt_failure::OnExhaustion = qopt_failure::OnExhaustion(|bytes| {
    qopt_native::exit_at_once(format_args!("out of memory for a further {bytes} bytes"))
});

fn main() -> std::process::ExitCode {
    qopt::cli::main(qopt::registry)
}
