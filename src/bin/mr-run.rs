//! Runs a whole job, here or on a cluster.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::run::run)
}
